"""Thresholds that meet a miss budget."""

import math

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve

from metatoken_node.types import Flags, Numbers, Thresholds

STRONG = 0.9
"""A pedestrian this probable is reported at once."""


def drives_for_guarantee(miss_budget: float) -> int:
    return math.ceil(round(1 / miss_budget - 1, 9))


def fit_thresholds(
    p_pedestrian: Numbers,
    truth: Flags,
    miss_budget: float,
    drives: NDArray[np.str_] | None = None,
    may_be_clear: Flags | bool = True,
) -> Thresholds:
    """`yes` gives the best F1, and `clear` leaves at most `miss_budget` of the positives below it.

    Given each row's drive, `clear` is set by `risk_controlled` as well. A row that may not be
    clear anyway spends none of the budget.
    """
    # The top of the F1 curve is flat, so its middle is steadier than its highest point.
    yes = float(np.median(best_f1_thresholds(p_pedestrian, truth, 0.995)))
    at_risk = np.where(may_be_clear, p_pedestrian, 1)[truth]
    clear = _within_budget(at_risk, miss_budget)
    if drives is not None:
        clear = min(clear, risk_controlled(at_risk, drives[truth], miss_budget))
    return Thresholds(clear=min(clear, yes), yes=yes, strong=max(yes, STRONG))


def cross_validated_false_clear(
    p_positive: Numbers, folds: NDArray[np.intp], miss_budget: float
) -> float:
    """The share of positives that lie below the threshold which the other folds give."""
    bounds = {fold: _within_budget(p_positive[folds != fold], miss_budget) for fold in set(folds)}
    return float(np.mean(p_positive < np.array([bounds[fold] for fold in folds])))


def _within_budget(p_positive: Numbers, miss_budget: float) -> float:
    return float(np.quantile(p_positive, miss_budget, method="lower")) if len(p_positive) else 1.0


def best_f1_thresholds(p_pedestrian: Numbers, truth: Flags, share_of_best: float) -> Numbers:
    precision, recall, candidates = precision_recall_curve(truth, p_pedestrian)
    f1 = (precision * recall / np.maximum(precision + recall, 1e-9))[:-1]
    return np.asarray(candidates[f1 >= share_of_best * f1.max()])


def risk_controlled(p_positive: Numbers, drives: NDArray[np.str_], miss_budget: float) -> float:
    """Conformal risk control, with a drive's share of false clears as its loss.

    The largest threshold at which (sum of the n drives' losses + 1) / (n + 1) is within budget. A
    new drive like these then has an expected loss within it too. MAPIE's controllers take a row,
    not a drive, as the independent unit.
    """
    _, index, sizes = np.unique(drives, return_inverse=True, return_counts=True)
    order = np.argsort(p_positive)
    lost_below = np.append(0, np.cumsum(1 / sizes[index[order]])[:-1])
    allowed = (lost_below + 1) / (len(sizes) + 1) <= miss_budget + 1e-12
    return float(p_positive[order][allowed].max(initial=0))
