import numpy as np
import pytest
from scipy.special import logit

from metatoken_node.fusion.bundle import Budget, Fit
from metatoken_node.training.calibration import Refit
from metatoken_node.types import Thresholds


def refit(hard_p):
    """Five drives of 20 pedestrians and 20 empty regions. Three pedestrians of one are hard."""
    random = np.random.default_rng(0)
    truth, folds = np.tile([True, False], 100), np.arange(200) // 40
    p = np.where(truth, 0.8 + 0.01 * random.integers(2, size=200), random.uniform(0.01, 0.3, 200))
    p[:6:2] = hard_p
    old = Fit(slope=1, intercept=0, thresholds={"far": Thresholds(0.05, 0.5, 0.9)})
    return Refit(
        old,
        logit(p),
        truth,
        np.full(200, "far"),
        folds.astype(str),
        folds,
        0.02,
        np.ones(200, bool),
    )


def test_a_threshold_that_fails_on_drives_left_out_is_no_higher_than_the_earlier():
    failing = refit(hard_p=0.2)
    assert failing.cross_validated(()).false_clear() == {"far": 0.03}
    assert failing.cross_validated(failing.capped).false_clear() == {"far": 0}
    new = failing.fit()
    assert logit(new.thresholds["far"].clear) == pytest.approx(
        new.slope * logit(0.05) + new.intercept
    )


def test_a_threshold_that_holds_on_drives_left_out_is_taken():
    holding = refit(hard_p=0.8)
    assert holding.capped == ()
    assert holding.cross_validated(()).is_clear.sum() > holding.earlier().is_clear.sum()


@pytest.mark.parametrize(
    ("new", "earlier", "said", "unsaid"),
    [(0.051, 0.06, "OVER", "within"), (0.01, 0, "LESS SAFE", "OVER"), (0, 0.01, "within", "LESS")],
)
def test_the_verdict_on_a_bundle_follows_its_cross_validation(new, earlier, said, unsaid):
    figures = {"cross_validated": {"far": new}, "earlier": {"far": earlier}}
    text = str(Budget(false_clear=0.02, drives=1, drives_for_guarantee=49, **figures))
    assert said in text
    assert unsaid not in text
