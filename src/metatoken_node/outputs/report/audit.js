"use strict";
const AUDIT_BARS = { a: "agreed", M: "missed", G: "ghost", "-": "gap" };
const percent = (share) => `${(100 * share).toFixed(0)}%`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

overlays.push((frame, pen, outline) => {
  if (!$("show-primary").checked) return;
  if (!frame.primary) return outline([0, 0, ...frame.size], "transparent", "The primary did not answer this frame");
  pen.setLineDash([3, 3]);
  for (const box of frame.primary) outline(box, colour("primary"));
  pen.setLineDash([]);
  pen.lineWidth = 3;
  for (const { kind, box } of frame.disagreements) outline(box, colour(kind), kind, true);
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

function drawEvents(events, total) {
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
      showNumber(event.frame);
      $("picture").scrollIntoView({ block: "nearest" });
    };
  }
}

additions.push(() => {
  const label = add($("layers"), "label");
  Object.assign(add(label, "input"), { id: "show-primary", type: "checkbox", checked: true });
  label.append(" Primary, dotted blue");
  $("show-heat").checked = $("show-labels").checked = false;
  const [audit] = embedded("audit").map(parsed);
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
  for (const each of document.querySelectorAll(".legend .labelled")) each.remove();
  $("next-alarm").textContent = "Next ghost";
  $("previous-alarm").ariaLabel = "Previous ghost";
  rows = [...rows, "primary"];
  for (const name of Object.values(AUDIT_BARS)) {
    const legend = document.querySelector(".legend");
    legend.append(" ");
    add(legend, "span", name).className = name;
  }
  drawAuditSummary(audit.summary);
  drawEvents(audit.events, audit.summary.events);
});
