"""Two runs over the same frames: the difference between their figures, and where they differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from metatoken_node.camera.labels import region_label
from metatoken_node.evaluation.figures import Estimate, Indices, Row, Table, estimates, share
from metatoken_node.evaluation.runs import Run, Seen
from metatoken_node.types import Numbers, State

FEWEST_GROUPS, STRETCH_S = 5, 10
_MORE_IS_BETTER = {"f1": True, "false_clear": False, "unknown": False}


class Change(NamedTuple):
    drive: str
    frame: int
    region: str
    a: str
    b: str
    labelled: bool | None
    """Whether the labels have a pedestrian there; None if they do not say."""


@dataclass(frozen=True)
class Paired:
    table: Table
    changes: list[Change]
    frames: int
    groups: int
    by_drive: bool

    def better(self, figure: str) -> str | None:
        """`A` or `B`, or None if the data cannot tell."""
        apart = self.table.rows["B less A"].get(figure)
        if not isinstance(apart, Estimate) or apart.low is None or apart.high is None:
            return None
        if apart.low <= 0 <= apart.high:
            return None
        return "B" if (apart.low > 0) == _MORE_IS_BETTER[figure] else "A"

    @property
    def winners(self) -> dict[str, str | None]:
        return {each: self.better(each) for each in _MORE_IS_BETTER}


def paired(pairs: Sequence[tuple[Run, Run]]) -> Paired:
    """Each side is scored on its own regions, since another horizon moves them."""
    by_drive = len({first.drive for first, _ in pairs}) > 1
    groups, counts, changes = [], [], list[Change]()
    for first, second in pairs:
        others = {(each.number, each.stamp_ns): each for each in second.frames}
        for one in first.frames:
            if other := others.get((one.number, one.stamp_ns)):
                stretch = (one.stamp_ns - first.frames[0].stamp_ns) // (STRETCH_S * 10**9)
                groups.append(first.drive if by_drive else str(stretch))
                labels = other.labels if one.labels is None else one.labels
                one, other = replace(one, labels=labels), replace(other, labels=labels)
                counts.append([_counted(one), _counted(other)])
                changes += _changes(first.drive, one, other)
    table, count = np.reshape(counts, (-1, 2, 6)), len(set(groups))

    def row(weights: tuple[int, int]) -> Row:
        def measure(rows: Indices) -> dict[str, float]:
            sides = list(map(_figures, table[rows].sum(axis=0)))
            return {
                name: sum(
                    weight * side[name]
                    for weight, side in zip(weights, sides, strict=True)
                    if weight
                )
                for name in _MORE_IS_BETTER
            }

        # From a few groups, resampling gives intervals that are far too narrow.
        return estimates(
            np.array(groups if count >= FEWEST_GROUPS else [""] * len(groups)), measure
        )

    rows = {"A": row((1, 0)), "B": row((0, 1)), "B less A": row((-1, 1))}
    return Paired(Table("figures", "Regions.", rows), changes, len(groups), count, by_drive)


def _truths(seen: Seen) -> list[bool | None]:
    height_px = seen.observation.size[1]
    is_labelled = seen.labels is not None and height_px
    return [
        region_label(each, seen.labels or (), height_px) if is_labelled else None
        for each in seen.observation.regions
    ]


def _counted(seen: Seen) -> Numbers:
    """Regions and unknown ones; then of those scored: positives, alarms, hits, false clears."""
    assert seen.saved
    counts = np.zeros(6)
    for verdict, truth in zip(seen.saved.verdicts, _truths(seen), strict=True):
        is_alarm, is_there = verdict.state is State.PEDESTRIAN and truth is not None, bool(truth)
        scored = (
            is_there,
            is_alarm,
            is_there and is_alarm,
            is_there and verdict.state is State.CLEAR,
        )
        counts += (1, verdict.state is State.UNKNOWN, *scored)
    return counts


def _figures(counts: Numbers) -> dict[str, float]:
    regions, unknown, positives, alarms, hits, false_clears = counts
    return {
        "f1": share(2 * hits, positives + alarms),
        "false_clear": share(false_clears, positives),
        "unknown": share(unknown, regions),
    }


def _changes(drive: str, one: Seen, other: Seen) -> Iterator[Change]:
    assert one.saved and other.saved
    after = {each.region.name: each.state for each in other.saved.verdicts}
    for verdict, truth in zip(one.saved.verdicts, _truths(one), strict=True):
        name = verdict.region.name
        if after.get(name, verdict.state) is not verdict.state:
            yield Change(drive, one.number, name, verdict.state.value, after[name].value, truth)
