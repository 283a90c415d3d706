"""Disagreements joined along their tracks, and ranked."""

import math
from dataclasses import dataclass
from itertools import count

from metatoken_node.types import Disagreement

_LONGEST_PAUSE_NS = 2_000_000_000
_NEAREST_HEIGHT = 0.3
"""Of the frame's. Anyone taller is as near as matters."""


@dataclass(eq=False)
class Event:
    number: int
    first_frame: int
    start_ns: int
    best: Disagreement
    """The surest and nearest of its disagreements."""
    best_frame: int = 0
    best_weight: float = -1
    last_frame: int = 0
    end_ns: int = 0
    frames: int = 0
    nearest_m: float | None = None

    @property
    def duration_s(self) -> float:
        return (self.end_ns - self.start_ns) / 1e9

    @property
    def weight(self) -> float:
        return self.best_weight * (1 + math.log1p(self.duration_s))


class Events:
    def __init__(self) -> None:
        self.all: list[Event] = []
        self._latest: dict[tuple[str, int], Event] = {}
        self._numbers = count(1)

    def add(self, found: Disagreement, frame: int, stamp_ns: int, height_px: int) -> Event:
        event = self._latest.get((found.kind, found.track_id))
        if not (event and 0 <= stamp_ns - event.end_ns <= _LONGEST_PAUSE_NS):
            event = Event(next(self._numbers), frame, stamp_ns, found)
            self._latest[found.kind, found.track_id] = event
            self.all.append(event)
        event.last_frame, event.end_ns, event.frames = frame, stamp_ns, event.frames + 1
        nearness = math.sqrt(min(found.box.height / height_px / _NEAREST_HEIGHT, 1))
        if (weight := found.score**4 * nearness) > event.best_weight:
            event.best, event.best_frame, event.best_weight = found, frame, weight
        if found.position:
            event.nearest_m = min(event.nearest_m or math.inf, found.position.distance_m)
        return event

    def ranked(self) -> list[Event]:
        return sorted(self.all, key=lambda each: -each.weight)
