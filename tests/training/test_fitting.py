import numpy as np
import pytest
from scipy.special import expit

from metatoken_node import MetaTokenError
from metatoken_node.training.fitting import assign_folds
from metatoken_node.training.meta_fit import fit_answer_prior, fit_calibration
from metatoken_node.training.scenes import PlannedScene
from metatoken_node.training.thresholds import drives_for_guarantee, fit_thresholds, risk_controlled


def plans(*groups):
    return [
        PlannedScene(group, "photos" if "photos" in group else "recorded", None) for group in groups
    ]


def test_no_drive_is_split_between_folds():
    groups = [f"drive {index % 7}" for index in range(70)] + ["photos 0", "photos 1"] * 6
    folds = assign_folds(plans(*groups))
    assert len(set(zip(groups, folds, strict=True))) == 9
    assert set(folds) == set(range(5))


def test_one_drive_is_not_enough():
    with pytest.raises(MetaTokenError, match="at least two drives"):
        assign_folds(plans(*["only"] * 50))


def test_thresholds_meet_the_miss_budget():
    random = np.random.default_rng(4)
    p = random.uniform(size=5000)
    truth = random.uniform(size=5000) < p
    thresholds = fit_thresholds(p, truth, 0.02)
    assert 0.019 < np.mean(p[truth] < thresholds.clear) <= 0.02
    assert 0.3 < thresholds.yes < 0.5


def test_overconfident_log_odds_are_scaled_back():
    random = np.random.default_rng(5)
    log_odds = random.normal(0, 2, 20_000)
    truth = random.uniform(size=20_000) < 1 / (1 + np.exp(-log_odds))
    assert fit_calibration(2 * log_odds + 1, truth) == pytest.approx((0.5, -0.5), abs=0.05)


def test_the_answer_prior_parts_a_model_that_always_says_yes():
    assert 2 < fit_answer_prior(np.array([1, 2, 3, 4.0]), np.array([0, 0, 1, 1], bool)) <= 3


def test_two_percent_takes_49_drives_and_with_fewer_nothing_is_clear():
    assert [drives_for_guarantee(each) for each in (0.02, 0.05, 0.1, 0.03)] == [49, 19, 9, 33]
    p, drives = np.linspace(0.3, 0.9, 49), np.arange(49).astype(str)
    assert risk_controlled(p, drives, 0.02) == 0.3
    assert risk_controlled(p[1:], drives[1:], 0.02) == 0


def test_risk_control_holds_for_a_new_drive_where_a_quantile_does_not():
    random, controlled, empirical = np.random.default_rng(6), [], []
    for _ in range(600):
        p = expit(random.normal(0, 2, (13, 1)) + random.normal(0, 0.5, (13, 20)))
        drives = np.arange(12).repeat(20).astype(str)
        controlled.append(np.mean(p[12] < risk_controlled(p[:12].ravel(), drives, 0.1)))
        empirical.append(np.mean(p[12] < np.quantile(p[:12], 0.1)))
    assert 0.04 < np.mean(controlled) <= 0.1 < np.mean(empirical)
