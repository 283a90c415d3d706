"""Why a verdict fell as it did, in words."""

import re

from metatoken_node.types import Reason, State, Thresholds, Verdict

_UNSEEN = {
    Reason.BLIND: "Someone could be hidden in the hatched part, where the picture is spoilt.",
    Reason.STALE: "The camera is frozen, or the language model has not seen this part lately.",
    Reason.REFUSED: "The model's reply began with neither yes nor no.",
    Reason.FAULT: "The frame, or a source's output for it, could not be used.",
}
_FEATURES = {
    "is_far": "far or close",
    "yes_margin": "yes against no",
    "evidence_1": "strongest patch",
    "evidence_upright": "upright pair of patches",
    "evidence_above": "patches just above",
    "box_count": "number of likely boxes",
    "box_support": "patches behind the best box",
    "light": "brightness",
    "person_touching": "detector: best person touching it",
    "person_just_above": "detector: best person in or just above it",
    "person_partly_inside": "detector: best person partly inside",
    "person_held": "detector: best person in it",
    "person_second": "detector: second best person in it",
    "person_inside": "detector: best person well inside",
    "person_large": "detector: best large person",
    "person_count": "detector: number of people",
    "L": "answer's log-probability (L)",
    "V": "variance of the logits (V)",
    "E": "entropy (E)",
    "M": "probability margin (M)",
}


def explained(verdict: Verdict, bounds: Thresholds | None, is_nobody_walking: bool) -> str:
    if verdict.changed_by == "watchdog":
        return "The watchdog overruled this frame: it came too late, or the clock jumped."
    if not (verdict.score and bounds):
        return _UNSEEN[verdict.reason or Reason.FAULT]
    p = f"{verdict.score.p_pedestrian:.3f}"
    if verdict.changed_by == "box":
        return f"{p} is low enough for clear, but someone's box or feet reach in, or just did."
    if verdict.changed_by == "thv2" and verdict.state is State.UNKNOWN:
        return f"{p} is too low for THV-2 to hold, but after two yes votes the region is not clear."
    if verdict.changed_by == "thv2":
        return f"{p} is below {bounds.yes:.3f}, but THV-2 holds the two previous votes."
    if verdict.changed_by == "plausibility" and is_nobody_walking:
        return f"{p} votes yes, but its only person is in a vehicle, or too high up for the road."
    if verdict.changed_by == "plausibility":
        return (
            f"{p} votes yes, but is below {bounds.strong:.3f}, "
            "and the plausibility check found nobody within reach in the two frames before."
        )
    if verdict.state is State.PEDESTRIAN:
        return f"{p} reaches {bounds.yes:.3f}, from which a region votes yes."
    if verdict.state is State.CLEAR:
        return f"{p} is below {bounds.clear:.3f}, the limit for clear."
    return f"{p} lies between {bounds.clear:.3f} for clear and {bounds.yes:.3f} for yes."


def feature_title(name: str) -> str:
    if head := re.fullmatch(r"A(\d+)_(\d+)", name):
        return f"attention, exported layer {head[1]} head {head[2]}"
    if rank := re.fullmatch(r"evidence_([2-9])", name):
        return f"patch ranked {rank[1]}"
    return _FEATURES.get(name, name.replace("_", " "))
