"use strict";
const CLIP_RATE_HZ = 10, NEAR_FRAMES = 120, NAME_PX = 92;
const STATES = { p: "pedestrian", u: "unknown", c: "clear" };
const BARS = { ...STATES, y: "likely", x: "unknown", n: "faint" };
const MARKS = { m: "miss", f: "alarm" };
const $ = (id) => document.getElementById(id);
const embedded = (kind) => [...document.querySelectorAll(`script.${kind}`)];
const parsed = (element) => JSON.parse(element.textContent);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

const frames = [];
let rows = [], current = 0, shown = -1, loaded = null, isDrawing = false, isPlaying = false;
let nearStart = 0;
// A further script adds to these: what it does once the frames are listed, and what it draws.
const additions = [], overlays = [];

function add(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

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
  const packed = new Blob([bytes(parsed(embedded("details")[number]))]).stream();
  const details = await new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json();
  const webm = embedded("video")[number].textContent;
  let video = null;
  if (webm) {
    video = Object.assign(document.createElement("video"), { muted: true, preload: "auto" });
    video.src = URL.createObjectURL(new Blob([bytes(webm)], { type: "video/webm" }));
    if (!(await settled(video, "loadeddata"))) video = null;
  }
  return (loaded = { number, details, video });
}

async function show(index, redraw = false) {
  current = Math.max(0, Math.min(frames.length - 1, index));
  if (redraw) shown = -1;
  drawControls();
  if (isDrawing) return;
  isDrawing = true;
  while (shown !== current) {
    const frame = frames[(shown = current)];
    const { details, video } = await loadClip(frame.clip);
    if (video) video.currentTime = (frame.offset + 0.5) / CLIP_RATE_HZ;
    drawPicture(details[frame.offset], video && (await settled(video, "seeked")) ? video : null);
    drawVerdicts(details[frame.offset], frame.marks);
  }
  isDrawing = false;
  document.body.dataset.frame = frames[current].number;
  if (!isPlaying) history.replaceState(null, "", `#frame=${frames[current].number}`);
}

function drawPicture(frame, video) {
  const canvas = $("picture"), pen = canvas.getContext("2d");
  const [width, height] = frame.size[0] ? frame.size : [1280, 720];
  const scale = 1280 / Math.max(width, height);
  [canvas.width, canvas.height] = [width * scale, height * scale];
  const placed = ([left, top, right, bottom]) =>
    [left, top, right - left, bottom - top].map((value) => value * scale);
  const outline = (box, stroke, caption, isBelow) => {
    const [x, y, wide, tall] = placed(box);
    pen.strokeStyle = stroke;
    pen.strokeRect(x + 1, y + 1, wide - 2, tall - 2);
    if (!caption || !wide) return;
    const top = isBelow ? Math.min(y + tall, canvas.height - 20) : y + 2;
    pen.fillStyle = "#000b";
    pen.fillRect(x + 2, top, pen.measureText(caption).width + 8, 20);
    pen.fillStyle = "#fff";
    pen.fillText(caption, x + 6, top + 15);
  };
  Object.assign(pen, { font: "15px system-ui, sans-serif", lineWidth: 2 });
  if (video) pen.drawImage(video, 0, 0, canvas.width, canvas.height);
  if ($("show-heat").checked) {
    for (const [box, columns, levels] of frame.heat) pen.drawImage(heat(columns, levels), ...placed(box));
  }
  if ($("show-regions").checked) {
    pen.fillStyle = pen.createPattern(hatching(), "repeat");
    for (const box of frame.unseen) pen.fillRect(...placed(box));
    for (const each of frame.regions) {
      if (!each.outline) outline(each.box, colour(each.state), each.name);
      pen.strokeStyle = colour(each.state);
      if (each.outline) pen.stroke(new Path2D(`M${each.outline.flat().map((at) => at * scale)}Z`));
    }
  }
  if ($("show-boxes").checked) {
    for (const { box, score, track_id, distance_m } of frame.pedestrians) {
      pen.globalAlpha = Math.min(0.35 + score, 1);
      const words = [track_id && `#${track_id}`, distance_m && `${distance_m.toFixed(0)} m`];
      outline(box, colour("pedestrian"), score < 0.3 ? "" : words.filter(Boolean).join(" "), true);
    }
  }
  pen.globalAlpha = 1;
  pen.setLineDash([5, 4]);
  for (const label of $("show-labels").checked ? frame.labels : []) {
    outline(label, label[4] === "pedestrian" ? "#fff" : colour("faint"));
  }
  pen.setLineDash([]);
  for (const overlay of overlays) overlay(frame, pen, outline);
}

function hatching() {
  const canvas = Object.assign(document.createElement("canvas"), { width: 12, height: 12 });
  const pen = Object.assign(canvas.getContext("2d"), { strokeStyle: colour("unknown"), lineWidth: 2 });
  pen.stroke(new Path2D("M0 12L12 0"));
  return canvas;
}

function heat(columns, levels) {
  const canvas = Object.assign(document.createElement("canvas"), { width: columns });
  canvas.height = levels.length / columns;
  const pixels = [...levels].flatMap((digit) => [230, 60, 255, parseInt(digit, 16) * 8]);
  canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels), columns), 0, 0);
  return canvas;
}

function drawVerdicts(frame, marks) {
  $("verdicts").replaceChildren();
  if (frame.problem) add($("verdicts"), "article", frame.problem);
  frame.regions.forEach((region, row) => {
    const card = $("verdict").content.cloneNode(true);
    const fill = (name, text, style) => {
      card.querySelector(`.${name}`).textContent = text;
      if (style) card.querySelector(`.${name}`).classList.add(style);
    };
    fill("name", region.name);
    fill("state", region.state + (region.reason ? `: ${region.reason}` : ""), region.state);
    fill("mark", { m: "miss", f: "false alarm" }[marks[row]] ?? "", MARKS[marks[row]]);
    fill("why", region.why);
    if (region.answer) {
      const wrong = region.p_hallucination.toFixed(2);
      const when = frame.answer_age_s ? ` ${frame.answer_age_s} s before` : "";
      fill("answer", `The model said ${region.answer}${when}; wrong with probability ${wrong}.`);
    }
    for (const [name, value] of region.causes) {
      const line = add(card.querySelector(".causes"), "tr");
      line.title = "Contribution to the log-odds of a pedestrian";
      add(line, "td", name);
      add(line, "td", (value > 0 ? "+" : "") + value.toFixed(2));
      Object.assign(add(add(line, "td"), "div").style, {
        width: `${Math.min(Math.abs(value) * 40, 100)}%`,
        background: colour(value > 0 ? "pedestrian" : "clear"),
      });
    }
    $("verdicts").append(card);
  });
  for (const { thing, p_present, reason } of frame.sightings) {
    const answer = reason ? `unknown: ${reason}` : `probability ${p_present.toFixed(2)}`;
    add($("verdicts"), "article", `${thing}: ${answer}`);
  }
}

// Where frames outnumber pixels, a column stacks their states, and any state in it stays visible.
function timeline(width, start, count) {
  const rowPx = rows.length > 8 ? 14 : 22, barPx = rowPx - 7;
  const canvas = Object.assign(document.createElement("canvas"), { width });
  canvas.height = rows.length * rowPx;
  const pen = canvas.getContext("2d"), span = Math.max(width - NAME_PX, 1);
  const columns = Math.min(count, span);
  const fills = Object.entries({ ...BARS, ...MARKS }).map(([key, name]) => [key, colour(name)]);
  pen.font = "12px system-ui, sans-serif";
  rows.forEach((name, row) => {
    pen.fillStyle = colour("text");
    pen.fillText(name, 0, row * rowPx + barPx / 2 + 5, NAME_PX - 6);
    for (let column = 0; column < columns; column++) {
      const [from, to] = [column, column + 1].map((at) => start + Math.floor((at * count) / columns));
      const [left, right] = [column, column + 1].map((at) => NAME_PX + Math.round((at * span) / columns));
      const seen = Object.fromEntries(fills.map(([key]) => [key, 0]));
      for (let at = from; at < to; at++) seen[frames[at].states[row]]++, seen[frames[at].marks[row]]++;
      let top = row * rowPx;
      for (const [key, fill] of fills.filter(([key]) => seen[key])) {
        pen.fillStyle = fill;
        const tall = key in BARS ? Math.ceil((barPx * seen[key]) / (to - from)) : 3;
        const y = key in BARS ? Math.min(top, row * rowPx + barPx - tall) : row * rowPx + barPx + 1;
        pen.fillRect(left, y, right - left, tall);
        top += tall;
      }
    }
  });
  return canvas;
}

let overview = null;
function drawTimeline(canvas, picture, start, count) {
  [canvas.width, canvas.height] = [picture.width, picture.height];
  const pen = canvas.getContext("2d");
  const x = NAME_PX + ((current - start + 0.5) / count) * (canvas.width - NAME_PX);
  pen.drawImage(picture, 0, 0);
  pen.fillRect(x - 2, 0, 4, canvas.height);
  pen.fillStyle = "#fff";
  pen.fillRect(x - 1, 0, 2, canvas.height);
}

function drawControls() {
  const frame = frames[current], width = $("whole").clientWidth;
  if (overview?.width !== width) overview = timeline(width, 0, frames.length);
  drawTimeline($("whole"), overview, 0, frames.length);
  if (frames.length > NEAR_FRAMES) {
    if (current < nearStart || current >= nearStart + NEAR_FRAMES) {
      nearStart = Math.max(0, Math.min(current - NEAR_FRAMES / 2, frames.length - NEAR_FRAMES));
    }
    drawTimeline($("near"), timeline(width, nearStart, NEAR_FRAMES), nearStart, NEAR_FRAMES);
  }
  $("frame").value = frame.number;
  $("time").textContent = `${((frame.ms - frames[0].ms) / 1000).toFixed(2)} s`;
  for (const [mark, name] of Object.entries(MARKS)) {
    $(`previous-${name}`).disabled = nextError(mark, -1) < 0;
    $(`next-${name}`).disabled = nextError(mark, 1) < 0;
  }
}

// An error that lasts several frames is visited once, at its first.
function nextError(mark, step) {
  for (let at = current + step; at >= 0 && at < frames.length; at += step) {
    const { marks } = frames[at];
    for (let row = marks.indexOf(mark); row >= 0; row = marks.indexOf(mark, row + 1)) {
      if (frames[at - 1]?.marks[row] !== mark) return at;
    }
  }
  return -1;
}

async function togglePlay() {
  isPlaying = !isPlaying;
  $("play").textContent = isPlaying ? "Pause" : "Play";
  const turn = (togglePlay.turn = Symbol());
  while (isPlaying && togglePlay.turn === turn) {
    if (current === frames.length - 1) return togglePlay();
    const waitMs = Math.min(frames[current + 1].ms - frames[current].ms, 1000);
    await Promise.all([show(current + 1), new Promise((done) => setTimeout(done, waitMs))]);
  }
}

function showNumber(number) {
  const index = frames.findIndex((frame) => frame.number >= number);
  return show(index < 0 ? frames.length - 1 : index);
}

function summarize() {
  const count = (field, letter) =>
    frames.reduce((sum, frame) => sum + frame[field].split(letter).length - 1, 0);
  const states = Object.entries(STATES).map(([key, name]) => `${count("states", key)} ${name}`);
  let text = `${frames.length} frames. Region verdicts: ${states.join(", ")}.`;
  if (frames.some((frame) => frame.marks.trim())) {
    document.body.classList.add("has-labels");
    text += ` Against the labels: ${count("marks", "m")} missed, ${count("marks", "f")} false alarms.`;
  }
  $("totals").textContent = text;
}

function listen() {
  const showLinked = () => showNumber(Number(location.hash.split("=")[1]) || 0);
  for (const [mark, name] of Object.entries(MARKS)) {
    $(`previous-${name}`).onclick = () => show(nextError(mark, -1));
    $(`next-${name}`).onclick = () => show(nextError(mark, 1));
  }
  $("back").onclick = () => show(current - 1);
  $("forward").onclick = () => show(current + 1);
  $("play").onclick = togglePlay;
  $("frame").onchange = () => showNumber(Number($("frame").value));
  $("layers").onchange = () => show(current, true);
  const scrub = (span) => (event) => {
    if (!event.buttons) return;
    const [start, count] = span(), share = (event.offsetX - NAME_PX) / (event.target.width - NAME_PX);
    if (share >= 0) show(start + Math.min(Math.floor(share * count), count - 1));
  };
  $("whole").onpointerdown = $("whole").onpointermove = scrub(() => [0, frames.length]);
  $("near").onpointerdown = $("near").onpointermove = scrub(() => [nearStart, NEAR_FRAMES]);
  const keys = { ArrowLeft: "back", ArrowRight: "forward", " ": "play", m: "next-miss",
    M: "previous-miss", f: "next-alarm", F: "previous-alarm" };
  onkeydown = (event) => {
    const isTyping = event.target.matches("input") || (event.key === " " && event.target.matches("button"));
    if (!keys[event.key] || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    $(keys[event.key]).click();
  };
  onresize = drawControls;
  onhashchange = showLinked;
  showLinked();
}

addEventListener("DOMContentLoaded", () => {
  document.title = $("title").textContent = parsed(embedded("title")[0]);
  const [notices = ["The run stopped early. This report holds what it had written."]] =
    embedded("notices").map(parsed);
  for (const notice of notices) add($("notices"), "li", notice);
  embedded("summary").map(parsed).forEach((summary, clip) => {
    if (summary.rows.length > rows.length) rows = summary.rows;
    summary.frames.forEach(([number, ms, states, marks], offset) =>
      frames.push({ number, ms, states, marks, clip, offset }));
  });
  $("likely").hidden = !frames.some((frame) => frame.states.includes("y"));
  $("zoom").hidden = frames.length <= NEAR_FRAMES;
  summarize();
  for (const addition of additions) addition();
  if (frames.length) listen();
});
