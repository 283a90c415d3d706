"""Which boxes are reported, and which regions they keep from being clear."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from metatoken_node.camera.shapes import holds, touches
from metatoken_node.fusion.tracks import Track, Tracks
from metatoken_node.types import (
    ALOFT,
    OCCUPANT,
    Box,
    Boxes,
    Numbers,
    Observation,
    Pedestrian,
    Reason,
    Region,
    State,
    Verdict,
)

SURE_SCORE = 0.9
"""A box this likely is published whatever its region says."""
_LIKELY_SCORE = 0.5
# A box that stops at the waist still has its width.
_HEIGHT_OVER_WIDTH = 2.5


class _Trust(NamedTuple):
    """In one source's boxes."""

    reported_from: float
    """Where a region already holds someone, a faint box is more often right than elsewhere."""
    doubted_from: float
    guards_from: float
    """From this score a box keeps the regions around it from being clear, whatever they say."""
    lingers_from: float
    """A near track that has reached this score does so for a moment after it fades."""
    near_height: float
    """Of the frame's. From this on, feet may lie below where the box ends."""
    feet_below: float
    feet_aside: float
    """How far outside a near box the feet may be, in its heights."""


_TRUST = {
    "vlm": _Trust(0.05, 0.1, SURE_SCORE, math.inf, 0.12, 0.6, 0.15),
    "boxes": _Trust(0.2, 0.1, 0.3, 0.5, 0.16, 0.25, 0.05),
}


def best_in(region: Region, tracks: Sequence[Track], observation: Observation) -> list[Track]:
    """The likely boxes that a region holds, or else the likeliest of those that touch it."""
    least = _TRUST[observation.box_source].reported_from
    touching = [each for each in tracks if touches(region, each.seen.box)]
    held = [each for each in touching if holds(region, each.seen.box)]
    return [each for each in held if each.seen.score >= least] or touching[:1]


def sure(people: Sequence[Pedestrian]) -> tuple[Pedestrian, ...]:
    return tuple(each for each in people if each.score >= SURE_SCORE)


def is_nobody_walking(region: Region, observation: Observation) -> bool:
    """Whether the region's only person could not be on this road: a driver, say, or a poster."""
    least = _TRUST[observation.box_source].doubted_from
    others = (each for each in observation.objects if each.category in (OCCUPANT, ALOFT))
    return any(
        each.score >= _LIKELY_SCORE and holds(region, each.box) for each in others
    ) and not any(each.score >= least and touches(region, each.box) for each in observation.people)


def with_boxes(
    verdicts: Sequence[Verdict],
    tracks: Sequence[Track],
    history: Tracks,
    observation: Observation,
    stamp_ns: int,
) -> tuple[tuple[Verdict, ...], tuple[Pedestrian, ...], tuple[Pedestrian, ...]]:
    """The final verdicts, the pedestrians to report, and those who are only doubted."""
    trust = _TRUST[observation.box_source]
    reported = {each for each in tracks if _stands_alone(each.seen, observation.regions)}
    possible: set[Track] = set()
    whole_regions = []
    for verdict in verdicts:
        own = best_in(verdict.region, tracks, observation)
        if verdict.state is State.PEDESTRIAN and verdict.score:
            reported.update(own)
            if not own:
                whole_regions.append(Pedestrian(verdict.region.box, verdict.score.p_pedestrian))
        elif verdict.state is State.UNKNOWN and verdict.score:
            is_yes = verdict.reason is Reason.UNCONFIRMED
            possible.update(each for each in own if is_yes or each.seen.score >= trust.doubted_from)
    boxed = [
        each.seen._replace(track_id=history.number(each)) for each in tracks if each in reported
    ]
    doubted = tuple(each.seen for each in tracks if each in possible - reported)
    doubted += tuple(
        each
        for each in history.hidden(stamp_ns)
        if any(region.box.overlap(each.box) for region in observation.regions)
    )
    guarding = (each for each in observation.people if each.score >= trust.guards_from)
    height_px, upside_down = observation.size[1], observation.upside_down
    # Someone near is often lost for a moment, at the frame's edge or against the dark.
    lingering = (
        each.seen
        for each in history.lately(stamp_ns)
        if each.best_score >= trust.lingers_from
        and each.seen.box.height >= trust.near_height * height_px
    )
    boxes = [
        _footprint(each.box, height_px, upside_down, trust)
        for each in (*boxed, *doubted, *guarding, *lingering)
    ]
    return (
        tuple(_unless_touched(each, boxes) for each in verdicts),
        (*boxed, *whole_regions),
        doubted,
    )


def _stands_alone(person: Pedestrian, regions: Sequence[Region]) -> bool:
    """Sure, or likely and outside every region, where there is no verdict to wait for."""
    is_outside = not any(holds(each, person.box) for each in regions)
    return person.score >= (_LIKELY_SCORE if is_outside else SURE_SCORE)


def guarded_by(boxes: Boxes, scores: Numbers, frame_height_px: int) -> list[Box]:
    """Where the detector's upright boxes rule out `clear`, whatever the thresholds are."""
    trust = _TRUST["boxes"]
    likely = boxes[scores >= trust.guards_from].tolist()
    return [_footprint(Box(*each), frame_height_px, False, trust) for each in likely]


def _footprint(box: Box, frame_height_px: int, upside_down: bool, trust: _Trust) -> Box:
    height = max(box.height, _HEIGHT_OVER_WIDTH * box.width)
    if height < trust.near_height * frame_height_px:
        return box
    reach, aside = (1 + trust.feet_below) * height, trust.feet_aside * height
    top = box.bottom - reach if upside_down else box.top
    return Box(box.left - aside, top, box.right + aside, top + reach)


def _unless_touched(verdict: Verdict, boxes: Sequence[Box]) -> Verdict:
    if verdict.state is State.CLEAR and any(touches(verdict.region, each) for each in boxes):
        return replace(verdict, state=State.UNKNOWN, reason=Reason.DOUBTFUL, changed_by="box")
    return verdict
