"""The same pedestrian from frame to frame, within what they and the vehicle can physically do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from metatoken_node.geometry.ground import ADULT_M
from metatoken_node.geometry.overlap import centres
from metatoken_node.types import Motion, Numbers, Pedestrian, Position

_RUNNING_MPS = 4.0
_TIGHTEST_TURN_RPS = 0.6
# How far off a box may place someone: along the line of sight, and across it.
_RANGE_ERROR, _SIDE_ERROR_M = 0.35, 0.6
# How far a box may land from its forecast, in its own heights: at once, and with each second.
_DRIFT, _DRIFT_A_SECOND = 0.6, 2.0
_SURE_SCORE = 0.3
_SMOOTHING_S = 0.3
_APART = 1e6


@dataclass(eq=False)
class Track:
    seen: Pedestrian
    stamp_ns: int
    velocity: Numbers
    """Of the box's centre, in pixels a second."""
    is_reachable: bool
    """Whether someone in either of the two frames before could have come to be here."""
    number: int | None = None


class Tracks:
    def __init__(self, lifetime_ns: int, top_speed_mps: float) -> None:
        self._lifetime_ns, self._worst = lifetime_ns, Motion(top_speed_mps, _TIGHTEST_TURN_RPS)
        self._tracks: list[Track] = []
        self._stamps_ns: list[int] = []
        self._numbers = count(1)

    def forget(self) -> None:
        self._tracks, self._stamps_ns = [], []

    def number(self, track: Track) -> int:
        """Given when a track is first reported, and never given again."""
        track.number = track.number or next(self._numbers)
        return track.number

    def update(
        self, people: Sequence[Pedestrian], stamp_ns: int, width_px: int, motion: Motion | None
    ) -> list[Track]:
        """A track for each of `people`."""
        if self._stamps_ns and stamp_ns <= self._stamps_ns[-1]:
            self.forget()
        earlier = [each for each in self._tracks if stamp_ns - each.stamp_ns <= self._lifetime_ns]
        costs = np.full((len(people), len(earlier)), _APART)
        now = [Track(each, stamp_ns, np.zeros(2), False) for each in people]
        for row, column in np.ndindex(costs.shape):
            new, old = now[row], earlier[column]
            seconds = (stamp_ns - old.stamp_ns) / 1e9
            places = _place(old.seen, width_px), _place(new.seen, width_px)
            if can_reach(*places, seconds, motion or self._worst):
                new.is_reachable |= old.stamp_ns in self._stamps_ns
                costs[row, column] = _cost(old, new.seen, seconds)
        # Sure boxes choose first, so that a doubtful one cannot take their track.
        is_sure, taken = np.array([each.score >= _SURE_SCORE for each in people], bool), set()
        for rows in (np.flatnonzero(is_sure), np.flatnonzero(~is_sure)):
            for index, column in zip(
                *linear_sum_assignment(np.minimum(costs[rows], 2)), strict=True
            ):
                if costs[rows[index], column] < 2:
                    _carry_on(earlier[column], now[rows[index]])
                    costs[:, column] = _APART
                    taken.add(column)
        self._tracks = now + [each for column, each in enumerate(earlier) if column not in taken]
        self._stamps_ns = [*self._stamps_ns[-1:], stamp_ns]
        return now


def can_reach(before: Position, after: Position, seconds: float, motion: Motion) -> bool:
    """Whether a runner, seen from the moving vehicle, could be at `after` so soon."""
    nearest_m = min(before.distance_m, after.distance_m)
    turn_rad = math.atan2(after.left_m, after.ahead_m) - math.atan2(before.left_m, before.ahead_m)
    unexplained_rad = max(abs(turn_rad) - abs(motion.yaw_rate_rps) * seconds, 0)
    across_m = 2 * nearest_m * math.sin(unexplained_rad / 2) - _SIDE_ERROR_M
    along_m = abs(after.distance_m - before.distance_m) - _RANGE_ERROR * nearest_m
    reach_m = (abs(motion.speed_mps) + _RUNNING_MPS) * seconds
    return math.hypot(max(across_m, 0), max(along_m, 0)) <= reach_m


def _place(person: Pedestrian, width_px: int) -> Position:
    """Without a calibration: an adult, through a lens whose focal length is the frame's width."""
    box = person.box
    metres_a_pixel = ADULT_M / max(box.height, 1)
    left_px = width_px / 2 - box.left - box.width / 2
    return person.position or Position(width_px * metres_a_pixel, left_px * metres_a_pixel)


def _cost(track: Track, person: Pedestrian, seconds: float) -> float:
    """Under 2 for a match. A track that has been reported, and seen lately, is preferred."""
    before, after = track.seen.box, person.box
    miss_px = math.hypot(*(centres(after) - centres(before) - track.velocity * seconds))
    heights = max(before.height, 1), max(after.height, 1)
    change = miss_px / max(heights) + abs(math.log(heights[0] / heights[1])) / 2
    if change > _DRIFT + _DRIFT_A_SECOND * seconds:
        return _APART
    return change / (change + 1) + 0.2 * (track.number is None) + 0.2 * seconds / (seconds + 1)


def _carry_on(old: Track, new: Track) -> None:
    seconds = (new.stamp_ns - old.stamp_ns) / 1e9
    step = (centres(new.seen.box) - centres(old.seen.box)) / seconds
    new.velocity = old.velocity + (step - old.velocity) * seconds / (seconds + _SMOOTHING_S)
    new.number = old.number
