"""Which boxes are reported, and which regions they keep from being clear."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from metatoken_node.camera.labels import holds
from metatoken_node.fusion.tracks import Track
from metatoken_node.types import Box, Observation, Pedestrian, Reason, Region, State, Verdict

# Where a region already holds someone, a faint box is more often right than elsewhere.
_REPORTED_SCORE, _DOUBTED_SCORE = 0.05, 0.1
# Someone this tall is near, and their feet may lie below where their box ends.
_NEAR_HEIGHT = 0.12
_FEET_BELOW, _FEET_ASIDE = 0.6, 0.15
# A box that stops at the waist still has its width.
_HEIGHT_OVER_WIDTH = 2.5


def best_in(region: Region, tracks: Sequence[Track]) -> list[Track]:
    """The likely boxes that a region holds, or else the likeliest of those that touch it."""
    touching = [each for each in tracks if region.box.overlap(each.seen.box)]
    held = [each for each in touching if holds(region.box, each.seen.box)]
    return [each for each in held if each.seen.score >= _REPORTED_SCORE] or touching[:1]


def with_boxes(
    verdicts: Sequence[Verdict],
    tracks: Sequence[Track],
    observation: Observation,
    number: Callable[[Track], int],
) -> tuple[tuple[Verdict, ...], tuple[Pedestrian, ...], tuple[Pedestrian, ...]]:
    """The final verdicts, the pedestrians to report, and those who are only doubted."""
    reported: set[Track] = set()
    possible: set[Track] = set()
    whole_regions = []
    for verdict in verdicts:
        own = best_in(verdict.region, tracks)
        if verdict.state is State.PEDESTRIAN and verdict.score:
            reported.update(own)
            if not own:
                whole_regions.append(Pedestrian(verdict.region.box, verdict.score.p_pedestrian))
        elif verdict.state is State.UNKNOWN and verdict.score:
            is_yes = verdict.reason is Reason.UNCONFIRMED
            possible.update(each for each in own if is_yes or each.seen.score >= _DOUBTED_SCORE)
    boxed = [each.seen._replace(track_id=number(each)) for each in tracks if each in reported]
    doubted = tuple(each.seen for each in tracks if each in possible - reported)
    boxes = [_footprint(each.box, observation) for each in (*boxed, *doubted)]
    return (
        tuple(_unless_touched(each, boxes) for each in verdicts),
        (*boxed, *whole_regions),
        doubted,
    )


def _footprint(box: Box, observation: Observation) -> Box:
    height = max(box.height, _HEIGHT_OVER_WIDTH * box.width)
    if height < _NEAR_HEIGHT * observation.size[1]:
        return box
    reach, aside = (1 + _FEET_BELOW) * height, _FEET_ASIDE * height
    top = box.bottom - reach if observation.upside_down else box.top
    return Box(box.left - aside, top, box.right + aside, top + reach)


def _unless_touched(verdict: Verdict, boxes: Sequence[Box]) -> Verdict:
    if verdict.state is State.CLEAR and any(map(verdict.region.box.overlap, boxes)):
        return replace(verdict, state=State.UNKNOWN, reason=Reason.DOUBTFUL, changed_by="box")
    return verdict
