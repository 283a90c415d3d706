"use strict";
const AUDIT_BARS = {
  a: ["agreed", "primary agrees", 0.2], "-": ["faint", "no answer", 0.55], G: ["ghost", "ghost", 0.75], M: ["missed", "it missed someone", 1],
};

overlays.push((frame, sheet) => {
  if (!isOn("primary")) return null;
  if (!frame.primary) return sheet.caption("The primary did not answer this frame", 6, [6]);
  for (const box of frame.primary) sheet.outline(box, colour("primary"), 2, [3, 3]);
  for (const { kind, box } of frame.disagreements) {
    sheet.outline(box, colour(kind), 3, [], -5);
    sheet.captionOf(box, kind, colour(kind));
  }
  return frame.disagreements[0]?.box;
});

function drawAuditSummary(summary) {
  const section = Object.assign(document.createElement("section"), { id: "audit" });
  document.querySelector("header").append(section);
  for (const line of summary.lines) add(section, "p", line);
  for (const [key, title] of [["size", "Height in the frame"], ["distance", "Distance"], ["light", "Light"]]) {
    const table = add(section, "table"), head = add(table, "tr");
    const isRough = key === "distance" && !summary.distances_calibrated;
    for (const text of [isRough ? "Distance, roughly" : title, "Recall", "Sightings"]) add(head, "th", text);
    for (const [group, { recall, sightings }] of Object.entries(summary[`by_${key}`])) {
      const row = add(table, "tr");
      for (const text of [group, recall === null ? "" : percent(recall), sightings]) add(row, "td", text);
    }
  }
}

function drawCrops(events, total) {
  const header = document.querySelector("header");
  const some = total > events.length ? `The first ${events.length} of ` : "";
  add(header, "h2", total ? `${some}${counted(total, "event")}, the most serious first` : "No disagreements");
  const list = Object.assign(add(header, "ol"), { id: "events" });
  for (const event of events) {
    const button = add(add(list, "li"), "button");
    if (event.crop) Object.assign(add(button, "img"), { src: `data:image/jpeg;base64,${event.crop}`, alt: "" });
    add(button, "b", `${event.rank}. ${event.kind}, ${event.score.toFixed(2)}`).className = event.kind;
    const facts = [`frame ${event.frame}`, event.frames > 1 && `for ${event.duration_s.toFixed(1)} s`,
      event.nearest_m && `${event.nearest_m.toFixed(0)} m`];
    add(button, "span", facts.filter(Boolean).join(", "));
    button.onclick = () => {
      goToNumber(event.frame);
      $("picture").scrollIntoView({ block: "nearest" });
    };
  }
}

additions.push(() => {
  const label = add($("layers"), "label");
  Object.assign(add(label, "input"), { id: "show-primary", type: "checkbox", checked: true });
  label.append(" Primary, dotted blue");
  $("show-labels").checked = false;
  const [audit] = embedded("audit");
  if (!audit) return;
  $("totals").hidden = true;
  Object.assign(BARS, AUDIT_BARS);
  // Here the buttons lead to the primary's errors, and not to our own against any labels.
  frames.forEach((frame, index) => {
    const state = audit.states[index];
    frame.states = frame.states.padEnd(rows.length) + state;
    frame.marks = " ".repeat(rows.length) + ({ M: "m", G: "f" }[state] ?? " ");
  });
  for (const group of document.querySelectorAll(".group")) group.classList.remove("labelled");
  $("cleared").hidden = true;
  [MARKS.m, MARKS.f] = [["missed", "missed"], ["ghost", "ghost"]];
  Object.assign(KINDS, { missed: "Its misses", ghost: "Its ghosts" });
  events.splice(0, events.length, ...events.filter((each) => !ERRORS[each.kind]));
  const places = new Map(frames.map((frame, at) => [frame.number, at]));
  for (const { kind, rank, first_frame, last_frame } of audit.events) {
    events.push({ kind, title: `Primary: ${kind}, ranked ${rank}`, first: places.get(first_frame), last: places.get(last_frame) });
  }
  $("next-alarm").textContent = "Next ghost";
  $("previous-alarm").ariaLabel = "Previous ghost";
  rows = [...rows, "primary"];
  drawAuditSummary(audit.summary);
  drawCrops(audit.events, audit.summary.events);
});
