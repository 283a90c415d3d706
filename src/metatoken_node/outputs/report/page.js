"use strict";
// Which frame is shown, and all the ways to go to another.
const CLIP_RATE_HZ = 10;
const ERRORS = { cleared: "c", miss: "cm", alarm: "f" };
const KEYS = {
  ArrowLeft: "back", ArrowRight: "forward", " ": "play", c: "next-cleared", C: "previous-cleared",
  m: "next-miss", M: "previous-miss", f: "next-alarm", F: "previous-alarm",
};
let wanted = 0, drawing = null, isStale = false, playing = null, followed = null, nearStart = 0, overview = null;

function show(index = wanted) {
  [wanted, isStale] = [Math.max(0, Math.min(frames.length - 1, index)), true];
  return (drawing ??= draw().finally(() => (drawing = null)));
}

// Everything changes together, once the picture is there.
async function draw() {
  while (isStale) {
    isStale = false;
    const at = wanted, frame = frames[at], { details, video } = await loadClip(frame.clip);
    if (video) video.currentTime = (frame.offset + 0.5) / CLIP_RATE_HZ;
    const picture = video && (await settled(video, "seeked")) ? video : null;
    drawPicture(details[frame.offset], picture, followed);
    drawVerdicts(details[frame.offset], frame.marks);
    drawFollowed(details[frame.offset], followed);
    drawControls(at);
    markEvents(at);
  }
  if (!playing) history.replaceState(null, "", `#frame=${frames[wanted].number}${followed ? `&person=${followed}` : ""}`);
  document.body.dataset.frame = frames[wanted].number;
}

function drawControls(at) {
  const width = $("whole").clientWidth;
  if (overview?.width !== width) overview = timeline(width, 0, frames.length, followed);
  drawTimeline($("whole"), overview, 0, frames.length, at);
  if (frames.length > NEAR_FRAMES) {
    if (at < nearStart || at >= nearStart + NEAR_FRAMES) {
      nearStart = Math.max(0, Math.min(at - NEAR_FRAMES / 2, frames.length - NEAR_FRAMES));
    }
    drawTimeline($("near"), timeline(width, nearStart, NEAR_FRAMES, followed), nearStart, NEAR_FRAMES, at);
  }
  $("frame").value = frames[at].number;
  $("time").textContent = clock(frames[at].seconds, 2);
  for (const [name, marks] of Object.entries(ERRORS)) {
    $(`previous-${name}`).disabled = nextError(marks, -1) < 0;
    $(`next-${name}`).disabled = nextError(marks, 1) < 0;
  }
}

// An error that lasts is visited once, at its first frame. Someone called clear is visited in each.
function nextError(marks, step) {
  for (let at = wanted + step; at >= 0 && at < frames.length; at += step) {
    for (const mark of marks) {
      const own = frames[at].marks;
      for (let row = own.indexOf(mark); row >= 0; row = own.indexOf(mark, row + 1)) {
        if (mark === "c" || frames[at - 1]?.marks[row] !== mark) return at;
      }
    }
  }
  return -1;
}

function goTo(index) {
  playing = null;
  $("play").textContent = "Play";
  return show(index);
}

function goToNumber(number) {
  const index = frames.findIndex((frame) => frame.number >= number);
  return goTo(index < 0 ? frames.length - 1 : index);
}

function follow(id) {
  [followed, overview] = [tracks.has(id) ? id : null, null];
}

async function togglePlay() {
  if (playing) return goTo(wanted);
  const turn = (playing = Symbol());
  $("play").textContent = "Pause";
  for (let at = wanted + 1 < frames.length ? wanted + 1 : 0; playing === turn; at++) {
    if (at === frames.length) return goTo(wanted);
    const waitMs = Math.min(1000 * ((frames[at + 1] ?? frames[at]).seconds - frames[at].seconds), 1000);
    await Promise.all([show(at), new Promise((done) => setTimeout(done, waitMs))]);
  }
}

function listenToTimeline(canvas, span) {
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    const [start, count] = span(), share = (event.offsetX - NAME_PX) / (canvas.width - NAME_PX);
    const at = start + Math.min(Math.floor(share * count), count - 1);
    if (share < 0) return canvas.onpointerleave();
    showTip(event, at);
    if (event.buttons) goTo(at);
  };
  canvas.onpointerleave = () => void ($("tip").hidden = true);
}

function listen() {
  for (const [name, marks] of Object.entries(ERRORS)) {
    for (const [way, step] of [["previous", -1], ["next", 1]]) {
      $(`${way}-${name}`).onclick = () => nextError(marks, step) < 0 || goTo(nextError(marks, step));
    }
  }
  $("back").onclick = () => goTo(wanted - 1);
  $("forward").onclick = () => goTo(wanted + 1);
  $("play").onclick = togglePlay;
  $("frame").onfocus = () => playing && goTo(wanted);
  $("frame").onchange = () => goToNumber(Number($("frame").value));
  $("layers").onchange = onresize = () => show();
  $("picture").onpointermove = (event) => ($("picture").style.cursor = personAt(event) ? "pointer" : "");
  $("picture").onclick = (event) => (follow(personAt(event)), show());
  listenToTimeline($("whole"), () => [0, frames.length]);
  listenToTimeline($("near"), () => [nearStart, NEAR_FRAMES]);
  // Space presses a control that was reached by Tab, but not one that was clicked.
  let isTabbing = false;
  addEventListener("pointerdown", () => (isTabbing = false));
  addEventListener("keydown", (event) => {
    isTabbing ||= event.key === "Tab";
    if (event.key === "Escape") follow(null), show();
    const isPressing = event.key === " " && isTabbing && event.target.matches("button, summary, [type=checkbox]");
    if (!KEYS[event.key] || isPressing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!isTabbing || event.target === $("frame")) event.target.blur();
    $(KEYS[event.key]).onclick();
  });
  onhashchange = () => {
    const address = new URLSearchParams(location.hash.slice(1));
    follow(Number(address.get("person")));
    goToNumber(Number(address.get("frame")) || 0);
  };
  onhashchange();
}

addEventListener("DOMContentLoaded", () => {
  document.title = $("title").textContent = embedded("title")[0] ?? "";
  const [notices = ["The run stopped early. This report holds what it had written."]] = embedded("notices");
  for (const notice of notices) add($("notices"), "li", notice);
  readRun();
  document.querySelector("main").hidden = !frames.length;
  if (!frames.length) return;
  $("zoom").hidden = frames.length <= NEAR_FRAMES;
  summarize();
  findEvents();
  for (const addition of additions) addition();
  drawLegend();
  listEvents(({ first, track }) => {
    follow(track);
    goTo(first);
    $("picture").scrollIntoView({ block: "nearest" });
  });
  listen();
});
