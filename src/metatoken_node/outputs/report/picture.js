"use strict";
// The frame, with its regions, its people and a closer look at whoever matters.
const PICTURE_PX = 1280, ZOOM_PX = 250, ZOOM_CONTEXT = 1.8;
const LINES = { pedestrian: [2.5, []], unknown: [1.5, [9, 7]], clear: [1.2, []] };
const isOn = (layer) => $(`show-${layer}`).checked;
let clickable = [];

class Sheet {
  constructor(canvas, [width, height]) {
    this.scale = PICTURE_PX / Math.max(width, height);
    [canvas.width, canvas.height] = [width * this.scale, height * this.scale];
    this.pen = Object.assign(canvas.getContext("2d"), { font: "600 19px system-ui, sans-serif" });
    this.taken = [];
  }

  placed([left, top, right, bottom]) {
    return [left, top, right - left, bottom - top].map((value) => value * this.scale);
  }

  stroke(path, strokeStyle, lineWidth, dashes = []) {
    Object.assign(this.pen, { strokeStyle, lineWidth }).setLineDash(dashes);
    this.pen.stroke(path);
  }

  outline(box, style, width = 2, dashes = [], inset = 0) {
    const [x, y, wide, tall] = this.placed(box), path = new Path2D();
    path.rect(x + inset, y + inset, wide - 2 * inset, tall - 2 * inset);
    this.stroke(path, style, width, dashes);
  }

  // At the first of these heights where it hides no other caption and nobody.
  caption(text, x, heights, style = "#fff") {
    const { pen } = this, wide = pen.measureText(text).width + 10, tall = 24;
    x = Math.max(Math.min(x, pen.canvas.width - wide), 0);
    const y = heights
      .map((each) => Math.max(Math.min(each, pen.canvas.height - tall), 0))
      .find((top) => !this.taken.some(([a, b, c, d]) => x < a + c && a < x + wide && top < b + d && b < top + tall));
    if (y === undefined) return;
    this.taken.push([x, y, wide, tall]);
    pen.fillStyle = "#000b";
    pen.fillRect(x, y, wide, tall);
    pen.fillStyle = style;
    pen.fillText(text, x + 5, y + 19);
  }

  captionOf(box, text, style) {
    const [x, y, , tall] = this.placed(box);
    this.caption(text, x, [y - 27, y + tall + 3, y - 52, y + tall + 28], style);
  }
}

function drawPicture(frame, video, followed) {
  const sheet = new Sheet($("picture"), frame.size[0] ? frame.size : [1280, 720]), { pen } = sheet;
  const people = frame.pedestrians.filter((each) => frame.shown.includes(each.track_id) || (followed && each.track_id === followed));
  const missed = frame.regions.flatMap((each) => each.missed.map((box) => [box, MARKS[each.state === "clear" ? "c" : "m"]]));
  missed.sort((one, other) => (other[1] === MARKS.c) - (one[1] === MARKS.c));
  if (video) pen.drawImage(video, 0, 0, pen.canvas.width, pen.canvas.height);
  for (const [box, columns, levels] of isOn("heat") ? frame.heat : []) pen.drawImage(heat(columns, levels), ...sheet.placed(box));
  if (isOn("regions")) drawRegions(sheet, frame);
  for (const label of isOn("labels") ? frame.labels : []) sheet.outline(label, label[4] === "pedestrian" ? "#fff" : colour("faint"), 1.5, [2, 4]);
  clickable = isOn("boxes") ? people.map((each) => [each.track_id, sheet.placed(each.box)]) : [];
  sheet.taken.push(...clickable.map(([, place]) => place));
  for (const { box, track_id, score } of isOn("boxes") ? people : []) {
    const width = track_id === followed ? 4 : score < SURE_SCORE ? 1 : 2.5;
    if (width > 1) sheet.outline(box, "#000", width + 2);
    sheet.outline(box, track_id === followed ? colour("pedestrian") : "#fff", width);
  }
  const marked = isOn("labels") ? missed.filter(([box], at) => missed.findIndex(([other]) => `${other}` === `${box}`) === at) : [];
  for (const [box, [name, words]] of marked) {
    sheet.outline(box, colour(name), 3, [], -6);
    sheet.captionOf(box, words, colour(name));
  }
  const focuses = overlays.map((overlay) => overlay(frame, sheet));
  const byInterest = people.sort((one, other) => (other.track_id === followed) - (one.track_id === followed));
  for (const { box, track_id, score, distance_m } of isOn("boxes") ? byInterest : []) {
    sheet.captionOf(box, `P${track_id}${score < SURE_SCORE ? "?" : ""}${distance_m === null ? "" : `, ${distance_m.toFixed(0)} m`}`);
  }
  for (const each of isOn("regions") ? frame.regions : []) {
    const [x, y] = sheet.placed(each.outline ? [...each.outline.reduce((a, b) => (b[1] < a[1] ? b : a)), 0, 0] : each.box);
    const words = frame.regions.length > 8 ? "" : ` ${each.name}`;
    if (each.box[2]) sheet.caption(SYMBOLS[each.state] + words, x + 5, [y + 5, y - 26, y + 30], colour(each.state));
  }
  const focus = people.find((each) => each.track_id === followed)?.box ?? marked[0]?.[0] ?? focuses.find(Boolean);
  if (focus && video && isOn("zoom")) drawZoom(sheet, video, sheet.placed(focus));
}

function drawRegions(sheet, frame) {
  sheet.pen.fillStyle = sheet.pen.createPattern(hatching(12), "repeat");
  for (const box of frame.unseen) sheet.pen.fillRect(...sheet.placed(box));
  for (const { outline, box, state } of frame.regions) {
    if (outline) sheet.stroke(new Path2D(`M${outline.flat().map((at) => at * sheet.scale)}Z`), colour(state), ...LINES[state]);
    else sheet.outline(box, colour(state), ...LINES[state], 2);
  }
}

// In the upper corner that is further from them, and with nothing drawn over them.
function drawZoom({ pen }, video, [x, y, wide, tall]) {
  const { width, height } = pen.canvas, size = Math.min(ZOOM_PX, height / 2);
  const side = Math.min(ZOOM_CONTEXT * Math.max(wide, tall, 24), width, height), by = video.videoWidth / width;
  if (side > 1.1 * size) return;
  const left = Math.max(Math.min(x + (wide - side) / 2, width - side), 0);
  const top = Math.max(Math.min(y + (tall - side) / 2, height - side), 0);
  const corner = [x + wide / 2 < width / 2 ? width - size - 6 : 6, 6, size, size];
  pen.drawImage(video, left * by, top * by, side * by, side * by, ...corner);
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 2 }).setLineDash([]);
  pen.strokeRect(...corner);
}

function personAt(event) {
  const canvas = $("picture"), by = canvas.width / canvas.clientWidth, [x, y] = [event.offsetX * by, event.offsetY * by];
  const under = clickable.filter(([, [a, b, c, d]]) => a - 6 <= x && x <= a + c + 6 && b - 6 <= y && y <= b + d + 6);
  return under.sort((one, other) => one[1][3] - other[1][3])[0]?.[0] ?? null;
}

function hatching(side) {
  const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side });
  const pen = Object.assign(canvas.getContext("2d"), { strokeStyle: colour("unknown"), lineWidth: 2 });
  pen.stroke(new Path2D(`M0 ${side}L${side} 0`));
  return canvas;
}

function heat(columns, levels) {
  const canvas = Object.assign(document.createElement("canvas"), { width: columns });
  canvas.height = levels.length / columns;
  const pixels = [...levels].flatMap((digit) => [230, 60, 255, parseInt(digit, 16) * 8]);
  canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels), columns), 0, 0);
  return canvas;
}
