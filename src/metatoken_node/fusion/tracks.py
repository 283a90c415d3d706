"""The same pedestrian from frame to frame.

As in ByteTrack (Zhang et al., 2022), a Kalman filter forecasts each box, sure boxes are matched
first, and faint ones to the tracks that are left. Here the forecast goes by the stamps, and a match
by its likelihood rather than by overlap, so that both hold at any frame rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from metatoken_node.fusion import courses
from metatoken_node.fusion.reach import TIGHTEST_TURN_RPS, can_reach, place
from metatoken_node.fusion.trend import Trend
from metatoken_node.types import Motion, Numbers, Pedestrian, Position

_SURE_SCORE = 0.2
# Costs are negative log-likelihoods, from that of a perfect forecast.
_WORST_COST = 12.0
_UNREPORTED_COST, _COST_A_SECOND_UNSEEN = 2.0, 1.0
_DEGREES_OF_FREEDOM, _COST_OF_VAGUENESS = 6.0, 0.25
_LINGERS_NS = 450_000_000
_CARRIED_NS, _CARRIED_FROM_SCORE, _CARRIED_FROM_SIGHTINGS = 900_000_000, 0.5, 3


@dataclass(eq=False)
class Track:
    seen: Pedestrian
    stamp_ns: int
    box: Trend
    place: Trend | None = None
    is_reachable: bool = False
    """Whether someone in either of the two frames before could have come to be here."""
    number: int | None = None
    best_score: float = 0
    likely_sightings: int = 0


class Tracks:
    def __init__(self, lifetime_ns: int, top_speed_mps: float) -> None:
        self._lifetime_ns, self._worst = lifetime_ns, Motion(top_speed_mps, TIGHTEST_TURN_RPS)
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

    def hidden(self, stamp_ns: int) -> list[Pedestrian]:
        """Where those should be by now who were followed until a moment ago."""
        return [
            _forecast(each, (stamp_ns - each.stamp_ns) / 1e9)
            for each in self._tracks
            if each.number
            and each.likely_sightings >= _CARRIED_FROM_SIGHTINGS
            and 0 < stamp_ns - each.stamp_ns <= _CARRIED_NS
        ]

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
        now = [
            Track(each, stamp_ns, courses.first_box(value, error))
            for each, value, error in zip(people, *courses.measured(people), strict=True)
        ]
        matches = self._match(earlier, now, width_px, motion) if now and earlier else {}
        for track in now:
            _carry_on(matches.get(track), track, motion)
        self._tracks = now + [each for each in earlier if each not in matches.values()]
        self._stamps_ns = [*self._stamps_ns[-1:], stamp_ns]
        return now

    def _match(
        self, earlier: Sequence[Track], now: Sequence[Track], width_px: int, motion: Motion | None
    ) -> dict[Track, Track]:
        """For some of `now`, the earlier track that each carries on."""
        seconds = np.array([(now[0].stamp_ns - each.stamp_ns) / 1e9 for each in earlier])
        before, after = (
            np.array([place(each.seen, width_px) for each in side]) for side in (earlier, now)
        )
        in_reach = can_reach(before, after[:, None], seconds, motion or self._worst)
        is_recent = np.array([each.stamp_ns in self._stamps_ns for each in earlier])
        for track, is_reachable in zip(now, (in_reach & is_recent).any(axis=1), strict=True):
            track.is_reachable = bool(is_reachable)
        costs = np.where(in_reach, _costs(earlier, now, seconds), _WORST_COST)
        is_sure, matches = np.array([each.seen.score >= _SURE_SCORE for each in now]), {}
        for rows in (np.flatnonzero(is_sure), np.flatnonzero(~is_sure)):
            for index, column in zip(*linear_sum_assignment(costs[rows]), strict=True):
                if costs[rows[index], column] < _WORST_COST:
                    matches[now[rows[index]]] = earlier[column]
                    costs[:, column] = _WORST_COST
        return matches


def _costs(earlier: Sequence[Track], now: Sequence[Track], seconds: Numbers) -> Numbers:
    """(now, earlier). A track that has been reported, and seen lately, is preferred."""
    before, after = (Trend(*np.stack([each.box for each in side], 1)) for side in (earlier, now))
    forecast, own_variance = courses.box_after(before, seconds[:, None]), after.value_variance
    variance = forecast.value_variance + own_variance[:, None]
    misses = (after.value[:, None] - forecast.value) ** 2 / variance
    # Student's t, since a box that is half hidden is far off in every way.
    misfit = _DEGREES_OF_FREEDOM * np.log1p(misses / _DEGREES_OF_FREEDOM).sum(axis=-1) / 2
    vagueness = _COST_OF_VAGUENESS * np.log(variance / own_variance[:, None]).sum(axis=-1)
    is_unreported = np.array([each.number is None for each in earlier])
    handicap = _UNREPORTED_COST * is_unreported + _COST_A_SECOND_UNSEEN * seconds
    return np.asarray(np.minimum(misfit + vagueness + handicap, _WORST_COST))


def _carry_on(old: Track | None, new: Track, motion: Motion | None) -> None:
    person, seconds = new.seen, (new.stamp_ns - old.stamp_ns) / 1e9 if old else 0
    new.best_score, new.likely_sightings = person.score, int(person.score >= _CARRIED_FROM_SCORE)
    if old:
        error = np.sqrt(new.box.value_variance)
        new.box = courses.box_after(old.box, seconds).given(new.box.value, error)
        new.number, new.best_score = old.number, max(old.best_score, person.score)
        new.likely_sightings += old.likely_sightings
    if person.position:
        earlier = old.place if old else None
        new.place = courses.place_given(earlier, seconds, person.position, motion)
        if earlier or motion:
            new.seen = courses.with_velocity(person, new.place, person.position)


def _forecast(track: Track, seconds: float) -> Pedestrian:
    person = track.seen._replace(box=courses.as_box(courses.box_after(track.box, seconds)))
    if not (track.place and person.position and person.range_m):
        return person
    position = Position(*(person.position + track.place.rate * seconds).tolist())
    scale = position.distance_m / max(person.position.distance_m, 1e-6)
    nearest_m, farthest_m = person.range_m
    return person._replace(position=position, range_m=(scale * nearest_m, scale * farthest_m))
