"use strict";
// The run as it is embedded in the page, and the words for it.
const STATES = { p: "pedestrian", u: "unknown", c: "clear" };
const SYMBOLS = { pedestrian: "▲", unknown: "?", clear: "○" };
const REASONS = { d: "doubtful", u: "unconfirmed", b: "blind", s: "stale", r: "refused", f: "fault" };
const MARKS = { c: ["cleared", "called clear"], m: ["miss", "missed"], f: ["alarm", "false alarm"] };
const SURE_SCORE = 0.5;

const $ = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const percent = (share) => (share > 0 && share < 0.005 ? "under 1%" : `${(100 * share).toFixed(0)}%`);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Each frame has a letter for each of the `rows` in its `states`, `marks` and `reasons`.
const frames = [], tracks = new Map();
let rows = [], regionCount = 0;
// A further script adds to these: what it does once the frames are listed, and what it draws.
const additions = [], overlays = [];

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function tinted(element, name) {
  element.style.setProperty("--own", colour(name));
  return element;
}

function clock(seconds, digits = 1) {
  const whole = Number(seconds.toFixed(digits));
  if (whole < 60) return `${whole.toFixed(digits)} s`;
  return `${Math.floor(whole / 60)}:${(whole % 60).toFixed(digits).padStart(digits ? 3 + digits : 2, "0")}`;
}

function elements(kind) {
  return [...document.querySelectorAll(`script.${kind}`)];
}

// A file that was cut off ends inside an element, which is left out.
function embedded(kind) {
  return elements(kind).flatMap((element) => {
    try {
      return [JSON.parse(element.textContent)];
    } catch {
      return [];
    }
  });
}

function readRun() {
  embedded("summary").forEach((summary, clip) => {
    if (summary.rows.length > rows.length) rows = summary.rows;
    summary.frames.forEach(([number, ms, states, marks, reasons, people], offset) => {
      const last = frames.at(-1), seconds = last ? last.seconds + Math.max(ms - last.ms, 0) / 1000 : 0;
      for (const person of people) noteTrack(frames.length, ...person);
      frames.push({ number, ms, seconds, states, marks, reasons, people, clip, offset });
    });
  });
  regionCount = frames[0]?.reasons.length ?? 0;
}

function noteTrack(at, id, score, metres) {
  if (!tracks.has(id)) tracks.set(id, { id, first: at, score: 0, seen: 0, sum: 0, nearest: Infinity });
  const track = Object.assign(tracks.get(id), { last: at });
  Object.assign(track, { score: Math.max(score, track.score), seen: track.seen + 1, sum: track.sum + score });
  track.isSure = track.sum / track.seen >= SURE_SCORE;
  if (metres !== null && metres < track.nearest && score >= SURE_SCORE) Object.assign(track, { nearest: metres, nearestAt: at });
}

let loaded = null;
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

function settled(video, event) {
  return new Promise((resolve) => {
    video[`on${event}`] = () => resolve(true);
    video.onerror = () => resolve(false);
  });
}

// Only the clip in view is unpacked, so that a long drive stays light.
async function loadClip(number) {
  if (loaded?.number === number) return loaded;
  if (loaded?.video) URL.revokeObjectURL(loaded.video.src);
  const packed = new Blob([bytes(JSON.parse(elements("details")[number].textContent))]).stream();
  const details = await new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json();
  const webm = elements("video")[number].textContent;
  let video = null;
  if (webm) {
    video = Object.assign(document.createElement("video"), { muted: true, preload: "auto" });
    video.src = URL.createObjectURL(new Blob([bytes(webm)], { type: "video/webm" }));
    if (!(await settled(video, "loadeddata"))) video = null;
  }
  return (loaded = { number, details, video });
}
