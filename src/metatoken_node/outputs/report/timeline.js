"use strict";
// Each row's letters along time. A bar's height tells its state as well as its colour does.
const NAME_PX = 92, AXIS_PX = 18, NEAR_FRAMES = 120;
const BARS = {
  c: ["clear", "clear", 0.2], n: ["faint", "asked, and unlikely", 0.2], u: ["unknown", "unknown", 0.55],
  x: ["unknown", "not answered", 0.55], y: ["likely", "likely there", 1], p: ["pedestrian", "pedestrian", 1],
};
const rowPx = () => (rows.length > 8 ? 16 : 24);

function drawBar(pen, key, left, wide, bottom, tall) {
  const [name, , share] = BARS[key], own = Math.max(Math.round(share * tall), 2);
  pen.fillStyle = pen.palette[name] ??= colour(name);
  pen.fillRect(left, bottom - own, wide, own);
}

// The worst error is the tallest, and reaches up into its row.
function drawMark(pen, key, left, wide, top) {
  pen.fillStyle = pen.palette[MARKS[key][0]] ??= colour(MARKS[key][0]);
  if (key === "c") pen.fillRect(left, top - 9, Math.max(wide, 2), 13);
  else pen.fillRect(left, top + (key === "f" ? 2 : 0), wide, key === "f" ? 2 : 4);
}

function sheetOf(width, height) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  return Object.assign(canvas.getContext("2d"), { palette: {}, font: "12px system-ui, sans-serif" });
}

// Where frames outnumber pixels, a column shows every state in it, the taller behind.
function timeline(width, start, count, followed) {
  const names = followed ? [...rows, `P${followed}`] : rows, barPx = rowPx() - 8;
  const pen = sheetOf(width, names.length * rowPx() + AXIS_PX), span = Math.max(width - NAME_PX, 1);
  const columns = Math.min(count, span), tallestFirst = Object.keys(BARS).sort((a, b) => BARS[b][2] - BARS[a][2]);
  names.forEach((name, row) => {
    const bottom = row * rowPx() + barPx;
    pen.fillStyle = colour("text");
    pen.fillText(name, 0, bottom - 1, NAME_PX - 6);
    for (let column = 0; column < columns; column++) {
      const [from, to] = [column, column + 1].map((at) => start + Math.floor((at * count) / columns));
      const [left, right] = [column, column + 1].map((at) => NAME_PX + Math.round((at * span) / columns));
      let states = "", marks = "";
      for (const frame of frames.slice(from, to)) {
        states += row < rows.length ? frame.states[row] ?? "" : "p".repeat(frame.people.some(([id]) => id === followed));
        marks += frame.marks[row] ?? "";
      }
      for (const key of tallestFirst) if (states.includes(key)) drawBar(pen, key, left, right - left, bottom, barPx);
      for (const key of "mfc") if (marks.includes(key)) drawMark(pen, key, left, right - left, bottom + 1);
    }
  });
  drawAxis(pen, start, count);
  return pen.canvas;
}

function drawAxis(pen, start, count) {
  const { width, height } = pen.canvas, span = width - NAME_PX;
  const [from, to] = [start, start + count - 1].map((at) => frames[at].seconds);
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].find((each) => (to - from) / each < span / 70) ?? 3600;
  pen.fillStyle = colour("faint");
  for (let at = start, next = Math.ceil(from / step - 1e-6), free = 0; at < start + count; at++) {
    if (frames[at].seconds < next * step - 1e-6) continue;
    next = Math.floor(frames[at].seconds / step + 1e-6) + 1;
    const x = NAME_PX + ((at - start) * span) / count, text = clock(frames[at].seconds, step < 1 ? 1 : 0);
    if (x < free || x + pen.measureText(text).width + 3 > width) continue;
    pen.fillRect(x, height - AXIS_PX, 1, AXIS_PX - 4);
    pen.fillText(text, x + 3, height - 5);
    free = x + 50;
  }
}

function drawTimeline(canvas, picture, start, count, at) {
  [canvas.width, canvas.height] = [picture.width, picture.height];
  const pen = canvas.getContext("2d"), x = NAME_PX + ((at - start + 0.5) / count) * (canvas.width - NAME_PX);
  pen.drawImage(picture, 0, 0);
  pen.fillRect(x - 2, 0, 4, canvas.height - AXIS_PX);
  pen.fillStyle = "#fff";
  pen.fillRect(x - 1, 0, 2, canvas.height - AXIS_PX);
}

function drawLegend() {
  const entry = (words, draw) => {
    const pen = sheetOf(14, 16);
    draw(pen);
    add($("legend"), "span", words).prepend(pen.canvas);
    $("legend").append(" ");
  };
  const isUsed = (field, key) => frames.some((frame) => frame[field].includes(key));
  for (const key of Object.keys(BARS).reverse()) {
    if (STATES[key] || isUsed("states", key)) entry(BARS[key][1], (pen) => drawBar(pen, key, 0, 14, 16, 16));
  }
  for (const key in MARKS) if (isUsed("marks", key)) entry(MARKS[key][1], (pen) => drawMark(pen, key, 0, 14, 12));
}

function showTip(event, at) {
  const frame = frames[at], row = Math.floor(event.offsetY / rowPx()), tip = $("tip");
  const words = [BARS[frame.states[row]]?.[1], REASONS[frame.reasons[row]], MARKS[frame.marks[row]]?.[1]].filter(Boolean);
  tip.textContent = `${clock(frame.seconds)}, frame ${frame.number}${words.length ? `\n${rows[row]}: ${words.join(", ")}` : ""}`;
  tip.hidden = false;
  Object.assign(tip.style, {
    left: `${Math.min(event.clientX + 10, innerWidth - tip.offsetWidth - 20)}px`,
    top: `${event.clientY - tip.offsetHeight - 8}px`,
  });
}
