"use strict";
// What happened on the drive: in a few figures, and as a list.
const LISTED_AT_ONCE = 200, LULL_S = 0.5;
const KINDS = {
  cleared: "Called clear", miss: "Missed", alarm: "False alarms", pedestrian: "People", faint: "Faint",
  unknown: "Unknown", likely: "Sightings",
};
const events = [];
let kindShown = null, listed = [];

function spanOf(first, last) {
  const [from, to] = [first, last].map((at) => clock(frames[at].seconds));
  return first === last ? `at ${from}` : `from ${from} to ${to}`;
}

function aboutTrack({ score, nearest }) {
  return `Best score ${score.toFixed(2)}${nearest < Infinity ? `, nearest ${nearest.toFixed(1)} m` : ""}`;
}

// Stretches of frames that pass a test, and are at most `lullS` apart.
function stretches(passes, lullS = 0) {
  const found = [];
  frames.forEach((frame, at) => {
    if (!passes(frame)) return;
    const open = found.at(-1);
    if (open && (open.last === at - 1 || (lullS && frame.seconds - frames[open.last].seconds <= lullS))) open.last = at;
    else found.push({ first: at, last: at });
  });
  return found;
}

function findEvents() {
  const note = (kind, title, found) => found.forEach((each) => events.push({ kind, title, ...each }));
  for (const track of tracks.values()) {
    const { isSure } = track, title = `P${track.id}${isSure ? "" : ", faint"}. ${aboutTrack(track)}`;
    note(isSure ? "pedestrian" : "faint", title, [{ first: track.first, last: track.last, track: track.id }]);
  }
  rows.forEach((name, row) => {
    if (row >= regionCount) return note("likely", name, stretches((frame) => frame.states[row] === "y", 2.5));
    for (const [key, [kind, words]] of Object.entries(MARKS)) {
      note(kind, `${name}: ${words}`, stretches((frame) => frame.marks[row] === key));
    }
  });
  for (const [key, reason] of Object.entries(REASONS)) {
    note("unknown", `Unknown: ${reason}`, stretches((frame) => frame.reasons.includes(key), LULL_S));
  }
}

function listEvents(open) {
  events.sort((one, other) => one.first - other.first);
  for (const [kind, words] of [[null, "All"], ...Object.entries(KINDS)]) {
    const count = events.filter((each) => !kind || each.kind === kind).length;
    if (kind && !count) continue;
    const button = Object.assign(add($("kinds"), "button", `${words} ${count}`), { ariaPressed: !kind });
    button.onclick = () => {
      for (const each of $("kinds").children) each.ariaPressed = each === button;
      [kindShown, listed] = [kind, []];
      $("list").replaceChildren();
      $("more").onclick();
    };
  }
  $("more").onclick = () => {
    const chosen = events.filter((each) => !kindShown || each.kind === kindShown);
    for (const event of chosen.slice(listed.length, listed.length + LISTED_AT_ONCE)) {
      const button = tinted(add(add($("list"), "li"), "button", event.title), event.kind);
      add(button, "span", spanOf(event.first, event.last), "when");
      button.onclick = () => open(event);
      listed.push([event, button]);
    }
    $("more").hidden = listed.length === chosen.length;
  };
  $("more").onclick();
}

function markEvents(at) {
  for (const [{ first, last }, button] of listed) button.classList.toggle("now", first <= at && at <= last);
}

function summarize() {
  const figure = (title, value, more = "") => {
    const group = add($("totals"), "div");
    add(group, "dt", title);
    add(add(group, "dd", `${value} `), "small", more);
  };
  const count = (field, key) => frames.reduce((sum, frame) => sum + frame[field].split(key).length - 1, 0);
  const people = [...tracks.values()].filter((each) => each.isSure), verdicts = frames.length * regionCount;
  const nearest = people.reduce((best, each) => (each.nearest < best.nearest ? each : best), { nearest: Infinity });
  const step = frames.length > 1 ? frames.at(-1).seconds - frames.at(-2).seconds : 0;
  figure("Length", clock(frames.at(-1).seconds + Math.min(step, 1)), counted(frames.length, "frame"));
  const atOnce = frames.reduce((most, { people: own }) => Math.max(most, own.filter(([id]) => tracks.get(id).isSure).length), 0);
  figure("People seen", people.length, people.length ? `by their tracks; at most ${atOnce} at once` : "");
  if (nearest.id) figure("Nearest", `${nearest.nearest.toFixed(1)} m`, `P${nearest.id} at ${clock(frames[nearest.nearestAt].seconds)}`);
  else if (people.length) figure("Nearest", "not measured", "needs a calibration or --hfov");
  const reasons = Object.entries(REASONS).map(([key, name]) => [name, count("reasons", key)]).filter(([, own]) => own);
  reasons.sort((one, other) => other[1] - one[1]);
  const unknown = reasons.reduce((sum, [, own]) => sum + own, 0);
  figure("Regions unknown", percent(unknown / verdicts), reasons.map(([name, own]) => `${name} ${percent(own / verdicts)}`).join(", "));
  if (!frames.some((frame) => frame.marks.trim())) return;
  document.body.classList.add("has-labels");
  const [cleared, missed, alarms] = [..."cmf"].map((key) => count("marks", key));
  figure("Against the labels, in regions of frames", `${cleared} called clear`, `${missed} missed as unknown, ${counted(alarms, "false alarm")}`);
}
