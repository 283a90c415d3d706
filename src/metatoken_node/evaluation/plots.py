"""Precision-recall and reliability plots."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve

from metatoken_node.evaluation.figures import Outcomes, reliability
from metatoken_node.evaluation.regions import DETECTOR

NAMES = "precision_recall.png", "reliability.png"


def draw_plots(by_method: Mapping[str, Outcomes], folder: Path) -> None:
    figures = [Figure((5.5, 4.5), layout="constrained") for _ in NAMES]
    curves, frequencies = (each.subplots() for each in figures)
    frequencies.plot((0, 1), (0, 1), ":", color="grey", label="perfect")
    for name, outcomes in by_method.items():
        scored = outcomes[~np.isnan(outcomes.p_pedestrian)]
        # Filters change verdicts, not probabilities.
        if scored.truth.any() and name != DETECTOR:
            precision, recall, _ = precision_recall_curve(scored.truth, scored.p_pedestrian)
            [line] = curves.plot(recall, precision, label=name)
            said, seen = reliability(scored.truth, scored.p_pedestrian)[1:]
            frequencies.plot(said, seen, ".-", color=line.get_color(), label=name)
    ours = by_method[DETECTOR]
    if ours.truth.any() and ours.says_yes.any():
        curves.plot(
            ours.says_yes[ours.truth].mean(), ours.truth[ours.says_yes].mean(), "k*", label=DETECTOR
        )
    curves.set(xlabel="Recall", ylabel="Precision")
    frequencies.set(xlabel="Stated probability of a pedestrian", ylabel="Share that hold one")
    folder.mkdir(parents=True, exist_ok=True)
    for figure, axes, name in zip(figures, (curves, frequencies), NAMES, strict=True):
        axes.set(xlim=(0, 1.01), ylim=(0, 1.01))
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend(fontsize="small")
        figure.savefig(folder / name, dpi=110)
