// Uploads, the list of procedures, and the keys. The address's fragment names the open procedure.
import { call } from "./api.js";
import { $, count, element } from "./dom.js";
import * as findings from "./findings.js";
import * as viewer from "./viewer.js";

const POLL_MS = 500;
const HEADLINES = { map50: "mAP50", corloc50: "CorLoc 0.5", roc_auc: "ROC-AUC", roc_auc_by_video: "ROC-AUC" };
const openId = () => encodeURIComponent(location.hash.slice(1));
let current = new AbortController();

function showError(message) {
  Object.assign($("error"), { textContent: message ?? "", hidden: !message });
}

function showSection(shown) {
  for (const id of ["welcome", "working", "result"]) $(id).hidden = id !== shown;
  if (shown !== "result") viewer.stop();
}

function showProgress(phase, share, cancel) {
  showSection("working");
  if ($("phase").textContent !== phase) $("phase").textContent = phase;
  if (share === undefined) $("progress").removeAttribute("value");
  else $("progress").value = share;
  $("cancel").onclick = cancel;
}

/** Ends whatever the page was doing, so that its late answers change nothing. */
function startAfresh() {
  current.abort();
  current = new AbortController();
  showError();
  showSection("welcome");
  return current.signal;
}

async function listModels() {
  const { models, problems, keep_hours } = await call("GET", "v1/models");
  $("keep").textContent = `Each is deleted after ${count(keep_hours, "hour")}. A verdict keeps its frames.`;
  $("models").replaceChildren(
    ...models.map(({ model, metrics }) => {
      const name = Object.keys(HEADLINES).find((one) => one in metrics);
      const figure = name ? `${HEADLINES[name]} ${metrics[name].value.toFixed(2)} on its test data` : "No figures";
      return element("li", {}, model, element("span", { className: "muted" }, figure));
    }),
    ...Object.values(problems).map((problem) => element("li", { className: "note" }, problem)),
  );
}

async function listProcedures() {
  const { procedures } = await call("GET", "v1/procedures?limit=12");
  $("procedures").replaceChildren(...procedures.map(({ id, created, status, lesion_count }) => {
    const time = new Date(created).toLocaleString([], { weekday: "short", hour: "2-digit", minute: "2-digit" });
    const state = element("span", { className: "muted" }, lesion_count === null ? status : count(lesion_count, "lesion"));
    return element("li", {}, element("a", { href: `#${id}`, ariaCurrent: `${id === openId()}` }, time, state));
  }));
}

async function untilEnded(path, signal) {
  for (;;) {
    try {
      const procedure = await call("GET", path, { signal });
      showError();
      if (!["waiting", "running"].includes(procedure.status)) return procedure;
      const cancel = () => call("POST", `${path}/cancel`);
      if (procedure.status === "waiting") showProgress("Waiting for its turn", undefined, cancel);
      else showProgress("Analysing", procedure.progress, cancel);
    } catch (error) {
      if (!error.mayPass) throw error;
      showError(`${error.message} Trying again.`);
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    signal.throwIfAborted();
  }
}

async function open() {
  const [signal, path] = [startAfresh(), `v1/procedures/${openId()}`];
  await Promise.all([listModels(), listProcedures()]);
  if (!openId() || signal.aborted) return;
  const procedure = await untilEnded(path, signal);
  await listProcedures();
  signal.throwIfAborted();
  if (procedure.status !== "finished") {
    showSection("welcome");
    showError(procedure.error ?? "It was cancelled, and its upload is deleted.");
    return;
  }
  const tracks = await call("GET", procedure.files["tracks.json"], { signal });
  findings.show(procedure, tracks, async () => {
    if (!confirm("Delete this procedure? Verdicts on its lesions stay.")) return;
    await call("DELETE", path);
    location.hash = "";
  });
  showSection("result");
}

async function upload(file) {
  if (!file) return;
  const signal = startAfresh();
  const patient = $("patient").value.trim();
  const query = new URLSearchParams({ video: "plain", ...(patient && { patient }) });
  const onProgress = (share) => showProgress("Uploading", share, startAfresh);
  onProgress(0);
  try {
    location.hash = (await call("POST", `v1/procedures?${query}`, { file, onProgress, signal })).id;
    $("patient").value = "";
  } catch (error) {
    if (!signal.aborted) showSection("welcome");
    throw error;
  } finally {
    $("file").value = "";
  }
}

const REVIEW_KEYS = {
  j: () => findings.step(1),
  k: () => findings.step(-1),
  c: () => findings.decide("confirmed"),
  r: () => findings.decide("rejected"),
  p: viewer.togglePlay,
  b: viewer.toggleBoxes,
};

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches?.("[type=text], [type=password]");
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey || $("login").open) return;
  const key = event.key.toLowerCase();
  if (key === "o") $("file").click();
  else if (!$("result").hidden) REVIEW_KEYS[key]?.();
});
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  if (event.dataTransfer.files.length > 1) showError("Drop one file at a time.");
  else upload(event.dataTransfer.files[0]);
});
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") showError(event.reason.message);
});
addEventListener("hashchange", open);
$("file").onchange = () => upload($("file").files[0]);
open();
