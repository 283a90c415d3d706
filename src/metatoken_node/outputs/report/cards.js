"use strict";
// Beside the picture: whoever is followed, and why each verdict fell as it did.
let showsFeatures = false;

function drawVerdicts(frame, marks) {
  const cards = $("verdicts");
  cards.replaceChildren();
  if (frame.problem) add(cards, "article", frame.problem);
  frame.regions.forEach((region, row) => {
    const card = add(cards, "article"), heading = add(card, "h3", `${region.name} `);
    const state = `${SYMBOLS[region.state]} ${region.state}${region.reason ? `: ${region.reason}` : ""}`;
    tinted(add(heading, "span", state, "state"), region.state).after(" ");
    if (MARKS[marks[row]]) tinted(add(heading, "span", MARKS[marks[row]][1], "mark"), MARKS[marks[row]][0]);
    add(card, "p", region.why);
    addWeights(card, region.sources);
    if (!region.features.length) return;
    const more = Object.assign(add(card, "details"), { open: showsFeatures });
    add(more, "summary", "What weighed most").onclick = () => (showsFeatures = !more.open);
    addWeights(more, region.features);
  });
  for (const { thing, p_present, reason } of frame.sightings) {
    add(cards, "article", `${thing}: ${reason ? `unknown: ${reason}` : `a chance of ${percent(p_present)}`}`);
  }
}

function addWeights(parent, weights) {
  const table = add(parent, "table");
  for (const [words, value] of weights) {
    const line = add(table, "tr");
    add(line, "td", words);
    if (value === null) continue;
    const cell = add(line, "td", `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(1)}`);
    cell.title = `In log-odds: it speaks ${value < 0 ? "against" : "for"} a pedestrian`;
    cell.style.color = colour(value < 0 ? "clear" : "pedestrian");
  }
}

function drawFollowed(frame, id) {
  const card = $("followed"), track = tracks.get(id), now = frame.pedestrians.find((each) => each.track_id === id);
  card.hidden = !track;
  card.replaceChildren();
  if (!track) return;
  add(card, "h3", `Following P${id}`);
  const facts = now && [
    `Score ${now.score.toFixed(2)}`,
    now.distance_m !== null && `${now.distance_m.toFixed(1)} m away`,
    now.range_m && `between ${now.range_m.map((each) => each.toFixed(0)).join(" and ")} m`,
    now.time_to_contact_s !== null && `${now.time_to_contact_s.toFixed(1)} s to contact`,
  ];
  add(card, "p", facts ? `${facts.filter(Boolean).join(", ")}.` : "Not seen in this frame.");
  add(card, "small", `Seen ${spanOf(track.first, track.last)}. ${aboutTrack(track)}.`);
}
