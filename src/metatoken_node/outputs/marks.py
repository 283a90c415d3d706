"""How verdicts and people are shown, in any picture."""

from typing import NamedTuple

from metatoken_node.camera.overlap import covered, iou
from metatoken_node.outputs.drawing import Colour
from metatoken_node.types import FrameResult, Pedestrian, State, Verdict

_SHOWN_FROM_SCORE, _LIKELY_SCORE = 0.3, 0.5
_WITHIN, _SAME_IOU = 0.85, 0.5


class Style(NamedTuple):
    """Lines differ as well as colours, which a red-blind eye can also tell apart."""

    colour: Colour
    width_px: int
    is_dashed: bool = False


# As in report/page.css.
STYLES = {
    State.PEDESTRIAN: Style((255, 106, 61), 2),
    State.UNKNOWN: Style((255, 224, 102), 1, is_dashed=True),
    State.CLEAR: Style((86, 160, 235), 1),
}


def shown_people(result: FrameResult) -> list[Pedestrian]:
    """One box a person, the likeliest first. A faint one only if it is all that a region has."""
    shown: list[Pedestrian] = []
    alarmed = [each.region.box for each in result.verdicts if each.state is State.PEDESTRIAN]
    for person in sorted(result.pedestrians, key=lambda each: -each.score):
        is_again = any(
            iou(person.box, each.box) > _SAME_IOU
            or (covered(person.box, each.box) > _WITHIN and person.score < each.score / 1.5)
            for each in shown
        )
        is_needed = person.score >= _SHOWN_FROM_SCORE or any(map(person.box.overlap, alarmed))
        if person.track_id and is_needed and not is_again:
            shown.append(person)
            alarmed = [each for each in alarmed if not each.overlap(person.box)]
    return shown


def person_caption(person: Pedestrian) -> str:
    distance = f", {person.position.distance_m:.0f} m" if person.position else ""
    return f"P{person.track_id}{'' if is_likely(person) else '?'}{distance}"


def is_likely(person: Pedestrian) -> bool:
    return person.score >= _LIKELY_SCORE


def verdict_caption(verdict: Verdict) -> str:
    reason = f": {verdict.reason.value}" if verdict.reason else ""
    return f"{verdict.state.value}{reason}"
