"""The LightGBM meta-model."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy.special import expit

from metatoken_node.scoring.trees import load_trees
from metatoken_node.types import Numbers

Features = Mapping[str, float]

ATTENTION = r"A\d+_\d+"
"""The names of the attention features, whose number depends on the model."""


def as_table(rows: Sequence[Features], names: Sequence[str]) -> Numbers:
    """(rows, names), with NaN for a missing feature."""
    return np.reshape([[row.get(name, np.nan) for name in names] for row in rows], (-1, len(names)))


class MetaModel:
    def __init__(self, trees: str, slope: float = 1, intercept: float = 0) -> None:
        """`trees` is LightGBM's text export; `slope` and `intercept` calibrate its log-odds."""
        self._booster = load_trees(trees)
        self.names = self._booster.feature_name()
        self._slope, self._intercept = slope, intercept
        if slope <= 0:
            raise ValueError("a slope is not positive")

    def check_reads(self, known: Collection[str]) -> None:
        """With a feature that nothing gives, every region would be a fault."""
        for name in self.names:
            if name not in known and not re.fullmatch(ATTENTION, name):
                raise ValueError(f"the trees read {name}, which is no feature")

    def log_odds(self, table: Numbers) -> Numbers:
        """NaN for a row with a missing or non-finite feature, which LightGBM would score."""
        raw = self._booster.predict(table, raw_score=True, num_threads=1) if len(table) else []
        calibrated = self._slope * np.asarray(raw) + self._intercept
        return np.where(np.isfinite(table).all(axis=1), calibrated, np.nan)

    def probabilities(self, rows: Sequence[Features]) -> Numbers:
        return np.asarray(expit(self.log_odds(as_table(rows, self.names))))

    def contributions(self, rows: Sequence[Features]) -> list[tuple[float, dict[str, float]]]:
        """For each row the baseline, and each feature's SHAP value, in calibrated log-odds."""
        table = as_table(rows, self.names)
        values = self._slope * np.asarray(
            self._booster.predict(table, pred_contrib=True, num_threads=1)
        )
        return [
            (baseline + self._intercept, dict(zip(self.names, own, strict=True)))
            for *own, baseline in values.tolist()
        ]
