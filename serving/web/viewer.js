// The video or still, the boxes over it, and the timeline.
import { $, clock, element } from "./dom.js";

const SAME_FRAME_S = 0.004;
const video = $("video");
let view, tracks = [];

const percent = (share) => `${100 * share}%`;

function firstAtOrAfter(time) {
  let [low, high] = [0, tracks.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (tracks[middle].time_s < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function drawBoxes(time) {
  const [left, top, right, bottom] = view;
  const alerts = tracks.slice(firstAtOrAfter(time - SAME_FRAME_S), firstAtOrAfter(time + SAME_FRAME_S));
  $("boxes").replaceChildren(...alerts.map(({ lesion, box: [x1, y1, x2, y2] }) => {
    const box = element("div", {}, element("span", {}, `${lesion}`));
    Object.assign(box.style, {
      left: percent((x1 - left) / (right - left)),
      top: percent((y1 - top) / (bottom - top)),
      width: percent((x2 - x1) / (right - left)),
      height: percent((y2 - y1) / (bottom - top)),
    });
    return box;
  }));
}

// This gives the time of the very frame on screen, which `currentTime` does not.
function followFrames(_, { mediaTime }) {
  drawBoxes(mediaTime);
  video.requestVideoFrameCallback(followFrames);
}

function showTime() {
  $("seek").value = video.currentTime;
  $("seek").ariaValueText = clock(video.currentTime);
  $("clock").value = `${clock(video.currentTime)} / ${clock($("seek").max)}`;
}

function placed(mark, { first_s, last_s }, duration) {
  Object.assign(mark.style, { left: percent(first_s / duration), width: percent((last_s - first_s) / duration) });
  return mark;
}

export function show({ summary, files }, itsTracks, choose) {
  [view, tracks] = [summary.view, itsTracks];
  const [film, still] = [files["video.mp4"], files["still.jpg"]];
  $("screen").hidden = !film && !still;
  video.hidden = $("controls").hidden = !film;
  $("still").hidden = !still;
  $("frame").style.setProperty("--aspect", (view[2] - view[0]) / (view[3] - view[1]));
  if (film) video.src = film;
  if (still) $("still").src = still;
  $("seek").max = summary.duration_s;
  $("marks").replaceChildren(
    ...summary.stretches.map((one) =>
      placed(element("span", { className: one.state, title: one.state }), one, summary.duration_s)),
    ...summary.lesions.map((one) => {
      const mark = element("button", { className: one.verdict ?? "", tabIndex: -1, onclick: () => choose(one) }, `${one.lesion}`);
      mark.dataset.lesion = one.lesion;
      mark.ariaLabel = `Go to lesion ${one.lesion}`;
      return placed(mark, one, summary.duration_s);
    }),
  );
  drawBoxes(0);
  showTime();
}

export function goTo(time) {
  video.pause();
  if (!video.hidden) video.currentTime = time + SAME_FRAME_S / 2;
}

export const stop = () => video.pause();
export const togglePlay = () => video.hidden || (video.paused ? video.play() : video.pause());
export const toggleBoxes = () => { $("boxes").hidden = !$("boxes").hidden; };

video.requestVideoFrameCallback(followFrames);
video.ontimeupdate = showTime;
video.onplay = video.onpause = video.onemptied = () => { $("play").textContent = video.paused ? "Play" : "Pause"; };
$("play").onclick = $("screen").onclick = togglePlay;
$("seek").oninput = () => { video.currentTime = $("seek").valueAsNumber; };
