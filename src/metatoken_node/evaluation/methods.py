"""Each method's decisions on the regions of a run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metatoken_node.camera.labels import SMALLEST_HEIGHT, region_label
from metatoken_node.camera.shapes import holds
from metatoken_node.config import FilterConfig
from metatoken_node.evaluation.figures import Outcomes
from metatoken_node.evaluation.runs import Run, Seen
from metatoken_node.training.thresholds import best_f1_thresholds
from metatoken_node.types import Observation, Region, Score, State

# A detector's box may be a little shorter than the label's.
_REFERENCE_SLACK = 0.8


class Decision(NamedTuple):
    says_yes: bool
    is_clear: bool
    p_pedestrian: float = np.nan


Method = Callable[[Run], Sequence[Sequence[Decision]]]
"""Gives a decision for each region of each frame."""


@dataclass(frozen=True)
class ScoredRegions:
    """The regions that labels speak for, run by run, region by region, in time order."""

    runs: Sequence[Run]
    where: NDArray[np.intp]
    """(rows, 3): the run, the frame and the region."""
    truth: NDArray[np.bool_]

    @classmethod
    def of(cls, runs: Sequence[Run]) -> "ScoredRegions":
        rows = sorted(
            (number, place, index, truth)
            for number, run in enumerate(runs)
            for index, seen in enumerate(run.frames)
            if seen.labels is not None and any(seen.observation.size)
            for place, region in enumerate(seen.observation.regions)
            if (truth := region_label(region, seen.labels, seen.observation.size[1])) is not None
        )
        table = np.array(rows, np.intp).reshape(-1, 4)
        return cls(runs, table[:, [0, 2, 1]], table[:, 3] > 0)

    def column(self, value: Callable[[Run, Seen, Region], object]) -> np.ndarray:
        return np.array([value(*each) for each in self._rows()])

    def outcomes(self, method: Method) -> Outcomes:
        decided = [method(run) for run in self.runs]
        table = np.reshape(
            [decided[run][frame][place] for run, frame, place in self.where], (-1, 3)
        )
        drives = self.column(lambda run, *_: run.drive)
        return Outcomes(drives, self.truth, table[:, 0] > 0, table[:, 1] > 0, table[:, 2])

    def _rows(self) -> Iterator[tuple[Run, Seen, Region]]:
        for number, index, place in self.where:
            seen = (run := self.runs[number]).frames[index]
            yield run, seen, seen.observation.regions[place]


def votes(observation: Observation, config: FilterConfig) -> list[Decision]:
    decisions = []
    for region, score in zip(observation.regions, observation.scores, strict=True):
        if isinstance(score, Score):
            bounds, p = (
                config.thresholds(region.band, observation.thresholds[region.name]),
                score.p_pedestrian,
            )
            decisions.append(Decision(p >= bounds.yes, p < bounds.clear and not score.unseen, p))
        else:
            decisions.append(Decision(False, False))
    return decisions


def unfiltered(config: FilterConfig, part: str | None = None) -> Method:
    """With `part`, by that meta-model and its own thresholds."""
    own = FilterConfig() if part else config
    return lambda run: [
        votes(each.parts.get(part or "", each.observation), own) for each in run.frames
    ]


def filtered(config: FilterConfig, part: str | None = None) -> Method:
    return lambda run: [
        [
            Decision(
                each.state is State.PEDESTRIAN,
                each.state is State.CLEAR,
                each.score.p_pedestrian if each.score else np.nan,
            )
            for each in result.verdicts
        ]
        for result in run.filtered(config, part)
    ]


def position_only(run: Run) -> list[list[Decision]]:
    """Pooled figures flatter: this one never looks at the picture."""
    return [
        [Decision(each.band == "far", each.band != "far") for each in seen.observation.regions]
        for seen in run.frames
    ]


def reference_outcomes(scored: ScoredRegions) -> Outcomes:
    """A region's score is that of the best box it holds. The threshold is the best for these very
    frames, which favours the reference."""

    def best(seen: Seen, region: Region) -> Decision:
        least_px = _REFERENCE_SLACK * SMALLEST_HEIGHT * seen.observation.size[1]
        held = (
            each
            for each in seen.reference or ()
            if holds(region, each.box) and each.box.height >= least_px
        )
        return Decision(False, False, max((each.score for each in held), default=0))

    found = scored.outcomes(
        lambda run: [[best(seen, each) for each in seen.observation.regions] for seen in run.frames]
    )
    threshold = (
        best_f1_thresholds(found.p_pedestrian, found.truth, 1)[0] if found.truth.any() else 0.5
    )
    says_yes = found.p_pedestrian >= threshold
    return Outcomes(found.drives, found.truth, says_yes, ~says_yes, found.p_pedestrian)
