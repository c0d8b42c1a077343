// The list of lesions, and the verdicts on them.
import { call } from "./api.js";
import { $, clock, count, element } from "./dom.js";
import * as viewer from "./viewer.js";

let procedure, chosen, saving = Promise.resolve();

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function card(lesion) {
  const item = $("lesion").content.firstElementChild.cloneNode(true);
  const part = (selector) => item.querySelector(selector);
  const { summary: { view: [left, top, right, bottom], duration_s }, files } = procedure;
  const { picture, score, box: [x, y, x2, y2] } = lesion.best_frames[0];
  item.dataset.lesion = lesion.lesion;
  item.className = lesion.verdict ?? "";
  part("img").src = files[picture];
  part("svg").setAttribute("viewBox", [left, top, right - left, bottom - top].join(" "));
  part("svg").append(shape("rect", { x, y, width: x2 - x, height: y2 - y }));
  if (lesion.outline) part("svg").append(shape("polygon", { points: lesion.outline.flat().join(" ") }));
  part("strong").textContent = `Lesion ${lesion.lesion}`;
  Object.assign(part(".badge"), { textContent: lesion.verdict ?? "not judged", title: lesion.rule ?? "" });
  part(".when").textContent = duration_s ? `${clock(lesion.first_s)} to ${clock(lesion.last_s)}` : `Score ${score.toFixed(2)}`;
  part(".open").onclick = () => choose(lesion);
  for (const button of item.querySelectorAll("[data-decision]")) {
    button.onclick = () => {
      choose(lesion);
      return decide(button.dataset.decision);
    };
  }
  return item;
}

function markStates() {
  for (const node of document.querySelectorAll("[data-lesion]")) {
    const decision = procedure.decisions[node.dataset.lesion] ?? "";
    node.ariaCurrent = `${Number(node.dataset.lesion) === chosen?.lesion}`;
    node.dataset.decision = decision;
    for (const button of node.querySelectorAll(".verdict button")) {
      button.ariaPressed = `${button.dataset.decision === decision}`;
    }
  }
}

function choose(lesion) {
  chosen = lesion;
  viewer.goTo(lesion.best_frames[0].time_s);
  markStates();
}

export function step(by) {
  const { lesions } = procedure.summary;
  const next = lesions[lesions.indexOf(chosen) + by];
  if (!next) return;
  choose(next);
  $("lesions").querySelector("[aria-current=true] .open").focus();
}

/** The same decision again withdraws it. They are saved in the order given. */
export function decide(decision) {
  if (!chosen) return;
  const [{ id, decisions }, { lesion }] = [procedure, chosen];
  const save = async () => {
    const path = `v1/procedures/${id}/lesions/${lesion}/verdict`;
    const isWithdrawn = decisions[lesion] === decision;
    await (isWithdrawn ? call("DELETE", path) : call("PUT", path, { json: { decision } }));
    decisions[lesion] = isWithdrawn ? undefined : decision;
    $("said").textContent = `Lesion ${lesion}: ${decisions[lesion] ?? "verdict withdrawn"}.`;
    markStates();
  };
  saving = saving.then(save, save);
  return saving.then();
}

export function show(finished, tracks, remove) {
  [procedure, chosen] = [finished, undefined];
  const { summary: { lesions, verdict, rule, notes, models }, files } = procedure;
  viewer.show(procedure, tracks, choose);
  $("headline").textContent = lesions.length
    ? count(lesions.length, "lesion") + (verdict ? `: ${verdict}` : "")
    : "No lesion found";
  $("rule").textContent = `${rule ?? ""} By ${Object.values(models).join(", ")}.`;
  $("notes").replaceChildren(...notes.map((note) => element("li", { className: "note" }, note)));
  $("links").replaceChildren(
    element("a", { href: files["report.html"], target: "_blank" }, "Report"),
    element("a", { href: files["lesions.csv"], download: "" }, "CSV"),
    element("a", { href: files["summary.json"], download: "" }, "JSON"),
    element("button", { onclick: remove }, "Delete"),
  );
  $("lesions").replaceChildren(...lesions.map(card));
  if (lesions.length) choose(lesions[0]);
}
