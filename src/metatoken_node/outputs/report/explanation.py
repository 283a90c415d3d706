"""Why a verdict fell as it did, in words."""

import re
from collections.abc import Iterator

from metatoken_node.camera.shapes import holds, touches
from metatoken_node.fusion.detections import is_nobody_walking
from metatoken_node.types import (
    TOTALS,
    FrameResult,
    Observation,
    Reason,
    State,
    Thresholds,
    Verdict,
)

_UNSEEN = {
    Reason.BLIND: "Someone could be hidden in the hatched part, where the picture is spoilt.",
    Reason.STALE: "The camera is frozen, or the language model has not seen this part lately.",
    Reason.REFUSED: "The language model's reply began with neither yes nor no.",
    Reason.FAULT: "The frame, or a source's output for it, could not be used.",
}
_FEATURES = {
    "is_far": "Whether the region is far or close",
    "light": "The region's brightness",
    "cell_width": "The region's width",
    "cell_height": "The region's height",
    "person_touching": "Detector: the surest person touching it",
    "person_just_above": "Detector: the surest person in or just above it",
    "person_partly_inside": "Detector: the surest person partly inside",
    "person_held": "Detector: the surest person in it",
    "person_second": "Detector: the second surest person in it",
    "person_inside": "Detector: the surest person well inside",
    "person_large": "Detector: the surest large person",
    "person_count": "Detector: how many people it finds",
}
_OF_THE_LANGUAGE_MODEL = {
    "yes_margin": "how far it prefers yes to no",
    "evidence_1": "the spot most like a person",
    r"evidence_\d": "how many spots look like a person",
    "evidence_upright": "such spots one above the other",
    "evidence_above": "such spots just above the region",
    "box_count": "how many figures its spots make",
    "box_best_patch": "the strongest spot in a figure",
    "box_support": "how many spots make its best figure",
    "box_just_above": "its best figure in or just above the region",
    "box_.*": "its best figure in the region",
    r"A\d+_\d+": "how much it attended to the picture",
}
_LIKELY, _FAINT = 0.5, 0.1


def explained(verdict: Verdict, bounds: Thresholds | None, seen: Observation) -> str:
    if verdict.changed_by == "watchdog":
        return "The watchdog overruled this frame: it came too late, or the clock jumped."
    if not (verdict.score and bounds):
        return _UNSEEN[verdict.reason or Reason.FAULT]
    p, clear, yes, strong = _told_apart(verdict.score.p_pedestrian, bounds)
    chance = f"The chance of a pedestrian, {p},"
    if verdict.changed_by == "box":
        return f"{chance} is low enough for clear, but someone's box or feet reach in, or just did."
    if verdict.changed_by == "thv2" and verdict.state is State.UNKNOWN:
        return f"{chance} is low, but someone was here in both frames before, so it is not clear."
    if verdict.changed_by == "thv2":
        return f"{chance} is below {yes}, but someone was here in both frames before, and is held."
    if verdict.changed_by == "plausibility" and is_nobody_walking(verdict.region, seen):
        return (
            f"{chance} is high, but its only person is in a vehicle, or too high up for the road."
        )
    if verdict.changed_by == "plausibility":
        return (
            f"{chance} reaches {yes}. Below {strong} it must be confirmed, "
            "and nobody was within reach in the two frames before."
        )
    if verdict.state is State.PEDESTRIAN:
        return f"{chance} reaches the {yes} that raises the alarm."
    if verdict.state is State.CLEAR:
        return f"{chance} is below the {clear} that allows clear."
    return f"{chance} is too high for clear ({clear}) and too low for the alarm ({yes})."


def by_source(
    verdict: Verdict, result: FrameResult, seen: Observation
) -> Iterator[tuple[str, float | None]]:
    """What each said, and what that added to the log-odds, where that was saved."""
    if not (score := verdict.score):
        return
    added = {name: round(value, 2) for name, value in score.causes}
    if "baseline" in added:
        yield "The starting value for this place and light.", added["baseline"]
    if seen.box_source == "boxes":
        yield f"The detector {_found(verdict, seen)}.", added.get("boxes")
    if score.answer:
        age_s, weight = result.answer_age_ns / 1e9, added.get("vlm")
        said = f"The language model said {score.answer}"
        said += f" {age_s:.1f} s earlier" * (age_s >= 0.05)
        if weight and (score.answer == "yes") != (weight > 0):
            said += f", yet its view suggests {'someone' if weight > 0 else 'nobody'}"
        wrong = _percent(f"{score.p_hallucination:.0%}")
        yield f"{said}. That answer is wrong with a chance of {wrong}.", weight


def leading_features(verdict: Verdict) -> list[tuple[str, float]]:
    causes = verdict.score.causes if verdict.score else ()
    return [(_title(name), round(value, 2)) for name, value in causes if name not in TOTALS]


def _found(verdict: Verdict, seen: Observation) -> str:
    near = [each for each in seen.people if touches(verdict.region, each.box)]
    likely = [
        each.score for each in near if each.score >= _LIKELY and holds(verdict.region, each.box)
    ]
    best = max((each.score for each in near), default=0)
    if likely:
        count = "one person" if len(likely) == 1 else f"{len(likely)} people"
        return f"found {count} here, at best {max(likely):.0%} sure"
    if best >= _LIKELY:
        return "found someone who only reaches over the edge"
    return f"found a possible person, {best:.0%} sure" if best >= _FAINT else "found nobody"


def _told_apart(p: float, bounds: Thresholds) -> list[str]:
    """As percentages, with enough digits that a chance never reads as a limit that it is not."""
    limits = bounds.clear, bounds.yes, bounds.strong
    for digits in range(8):
        own, *others = texts = [f"{each:.{digits}%}" for each in (p, *limits)]
        if all(own != text or p == limit for text, limit in zip(others, limits, strict=True)):
            break
    return [_percent(texts[0]), *texts[1:]]


def _percent(text: str) -> str:
    return {"0%": "under 1%", "100%": "over 99%"}.get(text, text)


def _title(name: str) -> str:
    own = (words for form, words in _OF_THE_LANGUAGE_MODEL.items() if re.fullmatch(form, name))
    return _FEATURES.get(name) or f"Language model: {next(own, 'how sure its answer was')}"
