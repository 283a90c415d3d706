"""Fit LightGBM trees, and the scaling that calibrates them."""

from collections.abc import Sequence

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from sklearn.metrics import roc_curve

from metatoken_node.fusion.reading import BOXES
from metatoken_node.types import Flags, Numbers

TREES = 300
_OPTIONS = {
    "objective": "binary",
    "learning_rate": 0.04,
    "feature_fraction": 0.7,
    "lambda_l2": 10,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
_REGION_SHAPE = {"num_leaves": 7, "extra_trees": True}
# Boxes are many, and their features interact.
_BOX_SHAPE = {"num_leaves": 12}
_RISING = ("evidence", "box_", "person_", "yes_margin")
_PULL_TO_NO_CHANGE = 2.0


def fit_trees(table: Numbers, truth: Flags, names: Sequence[str], kind: str) -> lightgbm.Booster:
    # More evidence never makes a pedestrian less likely, nor does less light to see one by,
    # whatever a small sample suggests.
    rising = [name.startswith(_RISING) - (name == "light") for name in names]
    data = lightgbm.Dataset(table, truth.astype(np.float32), feature_name=list(names))
    fitted = {"monotone_constraints": rising, "min_data_in_leaf": min(len(truth) // 10 + 1, 30)}
    return lightgbm.train(
        _OPTIONS | fitted | (_BOX_SHAPE if kind == BOXES else _REGION_SHAPE), data, TREES
    )


def cross_fit(
    table: Numbers,
    truth: Numbers,
    names: Sequence[str],
    folds: NDArray[np.int_],
    kind: str,
    altered: Numbers | None = None,
) -> tuple[str, Numbers]:
    """Trees fitted on every row whose truth is not NaN, and out-of-fold log-odds for all rows.

    `altered` is fitted on in the table's place, while the log-odds are still the table's.
    """
    shown = table if altered is None else altered
    is_known, log_odds = ~np.isnan(truth), np.zeros(len(truth))
    for fold in set(folds):
        if (rows := is_known & (folds != fold)).any():
            trees = fit_trees(shown[rows], truth[rows] > 0, names, kind)
            log_odds[folds == fold] = trees.predict(table[folds == fold], raw_score=True)
    return fit_trees(shown[is_known], truth[is_known] > 0, names, kind).model_to_string(), log_odds


def fit_calibration(log_odds: Numbers, truth: Flags) -> tuple[float, float]:
    """Platt scaling: a slope and an intercept.

    The slope stays positive, so the ranking holds, and few rows move neither far from no change.
    """

    def loss(scaling: Numbers) -> float:
        scaled = np.exp(scaling[0]) * log_odds + scaling[1]
        misfit = np.logaddexp(0, np.where(truth, -scaled, scaled)).sum()
        return float(misfit + _PULL_TO_NO_CHANGE * scaling @ scaling)

    log_slope, intercept = minimize(loss, np.zeros(2), bounds=[(-3, 3), (-10, 10)]).x
    return float(np.exp(log_slope)), float(intercept)


def fit_answer_prior(yes_margin: Numbers, truth: Flags) -> float:
    """The margin that best parts right from wrong; left alone, the model nearly always says yes."""
    false_rate, true_rate, margins = roc_curve(truth, yes_margin)
    return float(margins[1:][np.argmax((true_rate - false_rate)[1:])])
