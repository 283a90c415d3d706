"""The same pedestrian from frame to frame, within what they and the vehicle can physically do."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from metatoken_node.camera.overlap import centres, sides
from metatoken_node.camera.ranging import ADULT_M
from metatoken_node.types import Flags, Motion, Numbers, Pedestrian, Position

_RUNNING_MPS = 4.0
_TIGHTEST_TURN_RPS = 0.6
# How far off a box may place someone: along the line of sight, and across it.
_RANGE_ERROR, _SIDE_ERROR_M = 0.35, 0.6
# How far a box may land from its forecast, in its own heights: at once, and with each second.
_DRIFT, _DRIFT_A_SECOND = 0.6, 2.0
_SURE_SCORE = 0.3
_SMOOTHING_S = 0.3
_NO_MATCH = 2.0
_LINGERS_NS = 450_000_000


@dataclass(eq=False)
class Track:
    seen: Pedestrian
    stamp_ns: int
    velocity: Numbers
    """Of the box's centre, in pixels a second."""
    is_reachable: bool = False
    """Whether someone in either of the two frames before could have come to be here."""
    number: int | None = None
    best_score: float = 0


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

    def lately(self, stamp_ns: int) -> list[Track]:
        """Those seen in this frame, or too recently to have gone far."""
        return [each for each in self._tracks if stamp_ns - each.stamp_ns <= _LINGERS_NS]

    def update(
        self, people: Sequence[Pedestrian], stamp_ns: int, width_px: int, motion: Motion | None
    ) -> list[Track]:
        """A track for each of `people`."""
        if self._stamps_ns and stamp_ns <= self._stamps_ns[-1]:
            self.forget()
        # A box that was never reported matters only to the two frames after it.
        earlier = [
            each
            for each in self._tracks
            if stamp_ns - each.stamp_ns <= self._lifetime_ns
            and (each.number or each.stamp_ns in self._stamps_ns)
        ]
        now = [Track(each, stamp_ns, np.zeros(2), best_score=each.score) for each in people]
        carried = self._match(earlier, now, width_px, motion) if now and earlier else set()
        self._tracks = now + [each for each in earlier if each not in carried]
        self._stamps_ns = [*self._stamps_ns[-1:], stamp_ns]
        return now

    def _match(
        self, earlier: Sequence[Track], now: Sequence[Track], width_px: int, motion: Motion | None
    ) -> set[Track]:
        """Returns those of `earlier` that carry on."""
        seconds = np.array([(now[0].stamp_ns - each.stamp_ns) / 1e9 for each in earlier])
        before, after = (
            np.array([_place(each.seen, width_px) for each in side]) for side in (earlier, now)
        )
        in_reach = can_reach(before, after[:, None], seconds, motion or self._worst)
        is_recent = np.array([each.stamp_ns in self._stamps_ns for each in earlier])
        for track, is_reachable in zip(now, (in_reach & is_recent).any(axis=1), strict=True):
            track.is_reachable = bool(is_reachable)
        costs = np.where(in_reach, _costs(earlier, now, seconds), _NO_MATCH)
        # Sure boxes choose first, so that a doubtful one cannot take their track.
        is_sure, carried = np.array([each.seen.score >= _SURE_SCORE for each in now]), set()
        for rows in (np.flatnonzero(is_sure), np.flatnonzero(~is_sure)):
            for index, column in zip(*linear_sum_assignment(costs[rows]), strict=True):
                if costs[rows[index], column] < _NO_MATCH:
                    _carry_on(earlier[column], now[rows[index]])
                    costs[:, column] = _NO_MATCH
                    carried.add(earlier[column])
        return carried


def can_reach(before: Numbers, after: Numbers, seconds: Numbers, motion: Motion) -> Flags:
    """Whether a runner, seen from the moving vehicle, could be at `after` so soon.

    Both are `Position`s as (..., 2), and broadcast.
    """
    start, end = (each[..., 0] + 1j * each[..., 1] for each in (before, after))
    nearest_m = np.minimum(abs(start), abs(end))
    turn_rad = abs(np.angle(end * start.conjugate())) - abs(motion.yaw_rate_rps) * seconds
    across_m = 2 * nearest_m * np.sin(np.maximum(turn_rad, 0) / 2) - _SIDE_ERROR_M
    along_m = abs(abs(end) - abs(start)) - _RANGE_ERROR * nearest_m
    reach_m = (abs(motion.speed_mps) + _RUNNING_MPS) * seconds
    return np.asarray(np.hypot(np.maximum(across_m, 0), np.maximum(along_m, 0)) <= reach_m)


def _place(person: Pedestrian, width_px: int) -> Position:
    """Without a calibration: an adult, through a lens whose focal length is the frame's width."""
    box = person.box
    metres_a_pixel = ADULT_M / max(box.height, 1)
    left_px = width_px / 2 - box.left - box.width / 2
    return person.position or Position(width_px * metres_a_pixel, left_px * metres_a_pixel)


def _costs(earlier: Sequence[Track], now: Sequence[Track], seconds: Numbers) -> Numbers:
    """(now, earlier). A track that has been reported, and seen lately, is preferred."""
    before = np.array([each.seen.box for each in earlier])
    after = np.array([each.seen.box for each in now])[:, None]
    forecast = centres(before) + np.array([each.velocity for each in earlier]) * seconds[:, None]
    old, new = (np.maximum(sides(each)[..., 1], 1) for each in (before, after))
    miss_px = np.linalg.norm(centres(after) - forecast, axis=-1)
    change = miss_px / np.maximum(old, new) + abs(np.log(old / new)) / 2
    handicap = np.array([each.number is None for each in earlier]) + seconds / (seconds + 1)
    is_near = change <= _DRIFT + _DRIFT_A_SECOND * seconds
    return np.where(is_near, change / (change + 1) + 0.2 * handicap, _NO_MATCH)


def _carry_on(old: Track, new: Track) -> None:
    seconds = (new.stamp_ns - old.stamp_ns) / 1e9
    step = (centres(new.seen.box) - centres(old.seen.box)) / seconds
    new.velocity = old.velocity + (step - old.velocity) * seconds / (seconds + _SMOOTHING_S)
    new.number, new.best_score = old.number, max(old.best_score, new.best_score)
