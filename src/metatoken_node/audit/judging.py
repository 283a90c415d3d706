"""One frame's verdicts against the primary's boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from metatoken_node.audit.alignment import Claims
from metatoken_node.camera.labels import SMALLEST_HEIGHT
from metatoken_node.camera.overlap import covered, iou, sides
from metatoken_node.config import FilterConfig
from metatoken_node.fusion.tracks import Tracks
from metatoken_node.types import (
    ALOFT,
    OCCUPANT,
    RIDER,
    Box,
    Boxes,
    Disagreement,
    Flags,
    FrameResult,
    Numbers,
    Observation,
    Pedestrian,
    State,
)

_SAME_IOU = 0.3
_GROUP_WIDTH, _GROUP_HEIGHT = 1.5, 1.4
MISSED_FROM, _WITHIN_FROM, _WITHIN = 0.5, 0.8, 0.6
_NEARBY_IOU = 0.05
# Our own boxes often lack someone smaller, or mostly outside the frame.
_PLAIN_HEIGHT, _EDGE, _SLIVER = 0.07, 0.01, 0.35
_DOUBT_IN_COMPANY = 0.2
"""How much less sure a ghost is in a region that surely holds someone."""
_RIDER_IOU = 0.5


class Expected(NamedTuple):
    """Someone whom the primary should have found, in so far as they are real."""

    person: Pedestrian
    is_found: bool


@dataclass(frozen=True)
class Comparison:
    stamp_ns: int
    claims: Claims
    disagreements: tuple[Disagreement, ...]
    expected: tuple[Expected, ...]
    claims_judged: int


class Judge:
    """Holds the tracks of one primary's ghosts."""

    def __init__(self, config: FilterConfig) -> None:
        self._ghosts = Tracks(round(config.vote_lifetime_s * 1e9), config.top_speed_mps)

    def compare(self, observation: Observation, result: FrameResult, claims: Claims) -> Comparison:
        reported = {each.box: each for each in result.pedestrians if each.track_id}
        ours = [reported.get(each.box, each) for each in observation.people]
        boxes, scores = _boxes([each.box for each in ours]), np.array([each.score for each in ours])
        is_found = _matched(boxes, scores, claims.people) | _in_group(boxes, claims.people)
        riders = _boxes([each.box for each in observation.objects if each.category == RIDER])
        is_owed = sides(boxes)[:, 1] >= SMALLEST_HEIGHT * observation.size[1]
        is_owed &= ~(iou(boxes[:, None], riders) > _RIDER_IOU).any(axis=1)
        # A box within one of theirs is more often a part of that person than a second one.
        is_within = (covered(boxes[:, None], claims.people) > _WITHIN).any(axis=1)
        is_sure = scores >= np.where(is_within, _WITHIN_FROM, MISSED_FROM)
        # Where one of theirs comes close, it may only be badly drawn.
        sureness = scores * (1 - iou(boxes[:, None], claims.people).max(axis=1, initial=0))
        missed = [
            Disagreement("missed", each.box, float(sure), each.track_id, each.position)
            for each, sure, is_missed in zip(
                ours, sureness, is_owed & is_sure & ~is_found, strict=True
            )
            if is_missed and each.track_id
        ]
        judged = claims.people[_is_seen_well(claims.people, observation, result)]
        return Comparison(
            result.stamp_ns,
            claims,
            (*missed, *self._ghosts_among(judged, observation, result)),
            tuple(Expected(ours[at], bool(is_found[at])) for at in np.flatnonzero(is_owed)),
            len(judged),
        )

    def _ghosts_among(
        self, boxes: Boxes, observation: Observation, result: FrameResult
    ) -> list[Disagreement]:
        off_road = [each.box for each in observation.objects if each.category in (OCCUPANT, ALOFT)]
        anyone = _boxes([each.box for each in observation.people] + off_road)
        is_near = iou(boxes[:, None], anyone) >= _NEARBY_IOU
        is_near |= covered(boxes[:, None], anyone) > _WITHIN
        ghosts = [
            Pedestrian(box, 1 - _DOUBT_IN_COMPANY * _chance_around(box, result))
            for box in map(Box._make, boxes[~is_near.any(axis=1)].tolist())
        ]
        width_px, motion = observation.size[0], observation.motion
        tracks = self._ghosts.update(ghosts, result.stamp_ns, width_px, motion)
        return [
            Disagreement("ghost", each.seen.box, each.seen.score, self._ghosts.number(each))
            for each in tracks
        ]


def _matched(ours: Boxes, scores: Numbers, theirs: Boxes) -> Flags:
    """For each of ours. A box of theirs stands for one person, and goes to the best fit."""
    fit = iou(ours[:, None], theirs)
    worth = (fit >= _SAME_IOU) * fit**3 * np.sqrt(scores)[:, None]
    rows, columns = linear_sum_assignment(worth, maximize=True)
    return np.isin(np.arange(len(ours)), rows[worth[rows, columns] > 0])


def _in_group(ours: Boxes, theirs: Boxes) -> Flags:
    """Some detectors put one box around people who walk together: far wider, but little taller."""
    wider, taller = np.moveaxis(sides(theirs) / np.maximum(sides(ours), 1)[:, None], -1, 0)
    is_group = (wider >= _GROUP_WIDTH) & (taller <= _GROUP_HEIGHT)
    return np.asarray((is_group & (covered(ours[:, None], theirs) > _WITHIN)).any(axis=1))


def _is_seen_well(boxes: Boxes, observation: Observation, result: FrameResult) -> Flags:
    """Large enough, mostly in our regions, and nowhere that we cannot see."""
    # The language model's own boxes are too coarse to say that nobody is there.
    has_boxes = observation.box_source == "boxes"
    seen, unseen = list[Box](), list(observation.unseen)
    for each in result.verdicts:
        is_seen = each.score and not each.score.unseen and (has_boxes or each.state is State.CLEAR)
        if not (is_seen and each.region.outline):  # Of its box, only a part was judged.
            (seen if is_seen else unseen).append(each.region.box)
    is_watched = covered(boxes[:, None], _boxes(seen)).sum(axis=1) >= 0.5
    is_hidden = (covered(boxes[:, None], _boxes(unseen)) > 0).any(axis=1)
    clear = _boxes([each.region.box for each in result.verdicts if each.state is State.CLEAR])
    is_clear = covered(boxes[:, None], clear).sum(axis=1) >= 0.5
    (width_px, height_px), (widths, heights) = observation.size, sides(boxes).T
    is_large = heights >= np.where(is_clear, SMALLEST_HEIGHT, _PLAIN_HEIGHT) * height_px
    is_at_edge = np.minimum(boxes[:, 0], width_px - boxes[:, 2]) < _EDGE * width_px
    is_cut = is_at_edge & (widths < _SLIVER * heights)
    return np.asarray(is_watched & is_large & ~is_hidden & ~is_cut)


def _chance_around(box: Box, result: FrameResult) -> float:
    touched = (each.score for each in result.verdicts if each.region.box.overlap(box))
    return max((score.p_pedestrian for score in touched if score), default=0)


def _boxes(boxes: Sequence[Box]) -> Boxes:
    return np.reshape(boxes, (-1, 4)).astype(float)
