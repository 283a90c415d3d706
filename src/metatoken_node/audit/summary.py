"""A whole audit in figures."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from metatoken_node.audit.judging import MISSED_FROM, Comparison
from metatoken_node.camera.visibility import DARK_LEVEL
from metatoken_node.fusion.reach import place
from metatoken_node.types import Observation

_HEIGHTS, _SIZES = (0.1, 0.2), ("5 to 10%", "10 to 20%", "over 20%")
_DISTANCES_M, _DISTANCES = (10, 25), ("under 10 m", "10 to 25 m", "over 25 m")
_GROUPS = {"size": _SIZES, "distance": _DISTANCES, "light": ("light", "dark")}
_REAL_FROM = 0.2


class Summary:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._found: dict[str, float] = defaultdict(float)
        self._people: dict[str, float] = defaultdict(float)
        self._latencies_s: list[float] = []
        self._gap_from_ns: int | None = None
        self._longest_gap_ns, self._is_placed = 0, True

    def add_gap(self, stamp_ns: int) -> None:
        self._counts.update(frames=1, gaps=1)
        self._note_gap(stamp_ns)
        self._gap_from_ns = stamp_ns if self._gap_from_ns is None else self._gap_from_ns

    def add(self, observation: Observation, compared: Comparison, latency_s: float | None) -> None:
        self._note_gap(compared.stamp_ns)
        self._gap_from_ns = None
        self._counts.update(each.kind for each in compared.disagreements)
        self._counts.update(frames=1, judged=compared.claims_judged)
        self._latencies_s += [] if latency_s is None else [latency_s]
        width_px, height_px = observation.size
        light = "dark" if observation.light < DARK_LEVEL else "light"
        for person, is_found in compared.expected:
            if person.score < _REAL_FROM:
                continue
            size = _SIZES[bisect(_HEIGHTS, person.box.height / height_px)]
            distance = _DISTANCES[bisect(_DISTANCES_M, place(person, width_px).distance_m)]
            self._counts["agreed"] += is_found and person.score >= MISSED_FROM
            self._is_placed &= person.position is not None
            for group in ("all", size, distance, light):
                self._people[group] += person.score
                self._found[group] += person.score * is_found

    def record(self) -> dict[str, Any]:
        counts, latency = self._counts, None
        if self._latencies_s:
            figures = np.percentile(self._latencies_s, (50, 95, 100)).round(4).tolist()
            latency = dict(zip(("median", "p95", "longest"), figures, strict=True))
        return {
            **{name: counts[name] for name in ("frames", "gaps", "missed", "ghost")},
            "miss_rate": round(counts["missed"] / max(counts["missed"] + counts["agreed"], 1), 4),
            "ghost_rate": round(counts["ghost"] / max(counts["judged"], 1), 4),
            "longest_gap_s": round(self._longest_gap_ns / 1e9, 3),
            "latency_s": latency,
            **self._recall("all"),
            **{
                f"by_{name}": {group: self._recall(group) for group in groups}
                for name, groups in _GROUPS.items()
            },
            "distances_calibrated": self._is_placed and bool(self._people["all"]),
        }

    def _recall(self, group: str) -> dict[str, float | None]:
        """Each of our boxes counts by its probability of being a pedestrian."""
        people = self._people[group]
        recall = round(self._found[group] / people, 4) if people else None
        return {"recall": recall, "sightings": round(people)}

    def _note_gap(self, stamp_ns: int) -> None:
        if self._gap_from_ns is not None:
            self._longest_gap_ns = max(self._longest_gap_ns, stamp_ns - self._gap_from_ns)


def in_words(summary: Mapping[str, Any]) -> list[str]:
    """Of a `Summary.record`."""
    frames, gaps, latency = summary["frames"], summary["gaps"], summary["latency_s"]
    answered = f"The primary answered {frames - gaps} of {frames} frames"
    answered += f"; its longest gap is {summary['longest_gap_s']:.2f} s." if gaps else "."
    if latency:
        answered += f" It took {1000 * latency['median']:.0f} ms at the median"
        answered += f" and {1000 * latency['p95']:.0f} ms at the 95th percentile."
    recall = "We saw no pedestrian there to estimate its recall by."
    if summary["recall"] is not None:
        recall = f"Estimated recall: {summary['recall']:.0%} of {summary['sightings']} sightings."
    disputed = (
        f"Missed: {summary['missed']}, {summary['miss_rate']:.0%} of those that we are sure of. "
        f"Ghosts: {summary['ghost']}, {summary['ghost_rate']:.0%} of its boxes that we can judge."
    )
    return [answered, f"{recall} {disputed}"]
