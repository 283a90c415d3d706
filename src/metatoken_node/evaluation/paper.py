"""The tables of "Evaluating and Enhancing Trustworthiness of LLMs in Perception Tasks"."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from metatoken_node.camera.labels import region_label
from metatoken_node.config import FilterConfig
from metatoken_node.evaluation import methods
from metatoken_node.evaluation.figures import Outcomes, Row, Table, share
from metatoken_node.evaluation.methods import ScoredRegions
from metatoken_node.evaluation.recipes import NO, REFUSAL, YES
from metatoken_node.evaluation.runs import FULL_IMAGE_EVERY, Run
from metatoken_node.types import Box, Region

_SHOWN = "recall", "precision", "f1", "accuracy"
_UNSCORED = -1


@dataclass(frozen=True)
class _Answers:
    """A row for each region of each frame."""

    drives: NDArray[np.str_]
    truth: NDArray[np.int_]
    single: NDArray[np.int_]
    """The likeliest reply."""
    sampled: NDArray[np.int_]
    """(rows, 3)"""
    earlier: NDArray[np.intp]
    """(rows, 2): the same region's rows two frames and one frame before, or -1."""

    def history(self, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """(rows, 3), oldest first. Before the first frames stands the frame itself."""
        own = np.arange(len(flags))[:, None]
        return flags[np.c_[np.where(self.earlier < 0, own, self.earlier), own]]

    def row(self, says_yes: NDArray[np.bool_]) -> Row:
        outcomes = Outcomes(
            self.drives, self.truth == YES, says_yes, ~says_yes, np.zeros(len(says_yes))
        )
        return outcomes[self.truth != _UNSCORED].row(*_SHOWN)


def paper_tables(runs: Sequence[Run], config: FilterConfig, recipe: str) -> list[Table]:
    random = np.random.default_rng(0)
    model, whole = (
        _collect(runs, random, whole_image=False),
        _collect(runs, random, whole_image=True),
    )
    coin, whole_coin = (
        replace(
            each,
            single=random.integers(2, size=each.single.shape),
            sampled=random.integers(2, size=each.sampled.shape),
        )
        for each in (model, whole)
    )
    table = Table(
        "paper_table_2",
        f"The paper's Table II, from the raw answers of {recipe}. "
        f"The full image is asked of one frame in {FULL_IMAGE_EVERY}.",
    )
    for prefix, answers, full in (("", model, whole), ("random: ", coin, whole_coin)):
        table.rows[f"{prefix}full image"] = full.row(full.single == YES)
        for name, says_yes in strategies(answers.history(answers.single == YES), answers.sampled):
            table.rows[f"{prefix}{name}"] = answers.row(says_yes)
    table.rows.update(_grid_rows(runs, config))
    return [table, _hallucinations(model), _repetitions(model), _transitions(model, coin)]


def strategies(
    history: NDArray[np.bool_], sampled: NDArray[np.int_]
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """Sections IV-B and IV-C. `history` is each region's last three answers, oldest first."""
    yield "single region", history[:, 2]
    yield "BO3", (sampled == YES).sum(axis=1) >= 2
    yield "THV", history.sum(axis=1) >= 2
    yield "THV-2", history[:, 2] | history[:, :2].all(axis=1)


def _collect(runs: Sequence[Run], random: np.random.Generator, whole_image: bool) -> _Answers:
    truths: list[int] = []
    drives, chances, earlier = [], [], []
    for run in runs:
        rows: dict[str, tuple[int, int]] = {}
        for seen in run.frames:
            answers, (width, height) = seen.answers, seen.observation.size
            if whole_image:
                whole = Region("", "", Box(0, 0, width, height))
                answers = [] if seen.whole_image is None else [(whole, seen.whole_image)]
            for region, own in answers:
                truth = region_label(region, seen.labels or (), height)
                earlier.append(before := rows.get(region.name, (-1, -1)))
                rows[region.name] = before[1], len(truths)
                drives.append(run.drive)
                truths.append(_UNSCORED if truth is None else int(truth))
                chances.append(own)
    table = np.reshape(chances, (-1, 3))
    # One forward pass gives the whole distribution, so three samples cost no more than one.
    sampled = (random.random((len(table), 3, 1)) > table.cumsum(axis=1)[:, None, :2]).sum(axis=-1)
    return _Answers(
        np.array(drives, str),
        np.array(truths, int),
        table.argmax(axis=1),
        sampled,
        np.array(earlier, np.intp).reshape(-1, 2),
    )


def _grid_rows(runs: Sequence[Run], config: FilterConfig) -> dict[str, Row]:
    """Raw answers for 15 regions would take 15 passes, so these rows use our calibrated votes."""
    on_grid = [
        replace(run, frames=[replace(each, observation=each.grid) for each in run.frames])
        for run in runs
    ]
    scored = ScoredRegions.of(on_grid)
    checked = config.model_copy(update={"thv2": False, "plausibility": True, "strong_from": 1.0})
    return {
        f"15 regions, {name}": scored.outcomes(method).row(*_SHOWN, "false_clear", "unknown")
        for name, method in (
            ("our votes", methods.unfiltered(config)),
            ("plausibility", methods.filtered(checked)),
            ("our filters", methods.filtered(config)),
        )
    }


def _hallucinations(answers: _Answers) -> Table:
    truth, single = answers.truth, answers.single
    kinds = {
        "false negative": (single == NO, truth == YES),
        "false positive": (single == YES, truth == NO),
        "refusal": (single == REFUSAL, truth != _UNSCORED),
    }
    table = Table("paper_hallucinations", "Its types of hallucination, in single answers.")
    for name, (said, among) in kinds.items():
        count, total = int((said & among).sum()), int(among.sum())
        table.rows[name] = {"count": count, "of": total, "share": count / total if total else None}
    return table


def _repetitions(answers: _Answers) -> Table:
    table = Table("paper_table_3", "Its Table III: how many of three sampled answers are right.")
    for name, truth in (("no pedestrian", NO), ("pedestrian", YES)):
        right = (answers.sampled[answers.truth == truth] == truth).sum(axis=1)
        table.rows[name] = {f"{count}_right": int((right == count).sum()) for count in (3, 2, 1, 0)}
    return table


def _transitions(model: _Answers, coin: _Answers) -> Table:
    table = Table("paper_figure_3", "Its Figure 3: a region's last three answers, oldest first.")
    is_whole = (model.earlier >= 0).all(axis=1) & model.history(model.truth != _UNSCORED).all(
        axis=1
    )
    sources = {"labels": model.truth, "model": model.single, "random": coin.single}
    for (name, truth), pattern in product(
        (("pedestrian", YES), ("nobody", NO)), product((True, False), repeat=3)
    ):
        if (rows := is_whole & (model.truth == truth)).any():
            table.rows[f"{name}: {' '.join('yes' if each else 'no' for each in pattern)}"] = {
                f"{source}_share": share(
                    (model.history(said == YES)[rows] == pattern).all(axis=1).sum(), rows.sum()
                )
                for source, said in sources.items()
            }
    return table
