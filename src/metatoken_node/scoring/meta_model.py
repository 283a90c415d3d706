"""The LightGBM meta-model, and the features that it reads."""

from collections.abc import Mapping, Sequence

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from metatoken_node.scoring.features import answer_features
from metatoken_node.types import Region
from metatoken_node.vlm.decoder import Prediction

Features = Mapping[str, float]

_LEADING_CAUSES = 4


def reply_features(prediction: Prediction, yes_margin: float, region: Region) -> dict[str, float]:
    """All that the meta-model knows of a region, apart from its visual evidence."""
    return {
        "is_far": float(region.band == "far"),
        "yes_margin": yes_margin,
        **answer_features(prediction.logits, prediction.image_attention),
    }


def as_table(rows: Sequence[Features], names: Sequence[str]) -> NDArray[np.float64]:
    """(rows, names), with NaN for a missing feature."""
    return np.array([[row.get(name, np.nan) for name in names] for row in rows])


class MetaModel:
    def __init__(self, trees: str, slope: float, intercept: float) -> None:
        """`trees` is LightGBM's text export; `slope` and `intercept` calibrate its log-odds."""
        self._booster = lightgbm.Booster(model_str=trees)
        self._names = self._booster.feature_name()
        self._slope, self._intercept = slope, intercept

    def p_pedestrian(self, rows: Sequence[Features]) -> NDArray[np.float64]:
        """NaN for a row with a missing or non-finite feature, which LightGBM would score."""
        table = as_table(rows, self._names)
        log_odds = np.asarray(self._booster.predict(table, raw_score=True, num_threads=1))
        p = expit(self._slope * log_odds + self._intercept)
        return np.where(np.isfinite(table).all(axis=1), p, np.nan)

    def causes(self, rows: Sequence[Features]) -> list[tuple[tuple[str, float], ...]]:
        """For each row, the features with the largest SHAP values, in calibrated log-odds."""
        table = as_table(rows, self._names)
        values = np.asarray(self._booster.predict(table, pred_contrib=True, num_threads=1))
        return [
            tuple(
                (self._names[index], round(float(self._slope * row[index]), 3))
                for index in np.argsort(-np.abs(row))[:_LEADING_CAUSES]
            )
            for row in values[:, :-1]
        ]
