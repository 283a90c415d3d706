"""Suit a bundle to another camera: keep its models, and set its scaling and thresholds."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from metatoken_node.errors import MetaTokenError
from metatoken_node.geometry.mosaic import Layout
from metatoken_node.scoring.bundle import (
    REGIONS,
    Budget,
    Bundle,
    Fit,
)
from metatoken_node.scoring.meta_model import as_table
from metatoken_node.scoring.scorer import Scorer
from metatoken_node.training import meta_fit
from metatoken_node.training.fitting import FEWEST_OF_A_KIND, MOST_FOLDS
from metatoken_node.training.samples import Sample
from metatoken_node.training.tables import Rows, read_rows
from metatoken_node.training.thresholds import drives_for_guarantee, fit_thresholds
from metatoken_node.types import Flags, Numbers, Thresholds

FEWEST_TO_MOVE_A_THRESHOLD = 20


@dataclass(frozen=True)
class Judged:
    """Regions, with the scores and thresholds of a bundle that was not fitted on them."""

    truth: Flags
    bands: NDArray[np.str_]
    groups: NDArray[np.str_]
    p_pedestrian: Numbers
    says_yes: Flags
    is_clear: Flags

    @classmethod
    def of(
        cls, rows: Rows, groups: NDArray[np.str_], p: Numbers, bounds: Sequence[Thresholds]
    ) -> "Judged":
        yes, clear = np.array([(each.yes, each.clear) for each in bounds]).T
        return cls(rows.truth, rows.bands, groups, p, p >= yes, p < clear)


def recalibrate(
    base: Bundle, samples: Sequence[Sample], layout: Layout, miss_budget: float
) -> tuple[Bundle, Judged, Judged]:
    """The new bundle; then these frames as `base` judges them, and as it does, out of fold."""
    scorer, needed = Scorer(base, layout), drives_for_guarantee(miss_budget)
    tables, groups = read_rows(scorer, samples), np.array([each.group for each in samples])
    regions = tables[REGIONS]
    if min(regions.truth.sum(), (~regions.truth).sum()) < FEWEST_OF_A_KIND:
        raise MetaTokenError(
            f"the labels give {regions.truth.sum()} regions with a pedestrian and "
            f"{(~regions.truth).sum()} without; calibration needs {FEWEST_OF_A_KIND} of each"
        )
    log_odds = {}
    for name in base.manifest.fits:
        model = scorer.meta_model(name)
        log_odds[name] = model.log_odds(as_table(tables.get(name, regions).features, model.names))

    def refit(name: str, chosen: Flags) -> tuple[Fit, dict[str, int]]:
        """Also how many drives each band's thresholds rest on; none if they are the base's."""
        rows, old = tables.get(name, regions), base.manifest.fits[name]
        used = chosen[rows.samples]
        slope, intercept = meta_fit.fit_calibration(log_odds[name][used], rows.truth[used])
        p, drives = expit(slope * log_odds[name] + intercept), groups[rows.samples]
        thresholds, counts = {}, {}
        for band, bounds in old.thresholds.items():
            own = used & (rows.bands == band)
            counts[band] = len(set(drives[own & rows.truth]))
            if rows.truth[own].sum() < min(FEWEST_TO_MOVE_A_THRESHOLD, needed):
                thresholds[band], counts[band] = _rescaled(bounds, slope, intercept), 0
            else:
                units = drives[own] if counts[band] >= needed else None
                thresholds[band] = fit_thresholds(p[own], rows.truth[own], miss_budget, units)
        scaling = {"slope": slope * old.slope, "intercept": slope * old.intercept + intercept}
        return Fit(**scaling, thresholds=thresholds), counts

    refitted = {name: refit(name, np.ones(len(samples), bool)) for name in base.manifest.fits}
    counts = refitted[REGIONS][1]
    are_new = {name.partition(" (")[0] for name in base.manifest.fitted_on}.isdisjoint(groups)
    budget = Budget(
        false_clear=miss_budget,
        guaranteed=min(counts.values()) >= needed and are_new,
        drives=min(counts.values()),
        drives_for_guarantee=needed,
        inherited=tuple(band for band, count in counts.items() if not count),
    )
    fits = {name: fit for name, (fit, _) in refitted.items()}
    manifest = base.manifest.model_copy(update={"fits": fits, "miss_budget": budget})

    old, folds = base.manifest.fits[REGIONS], _check_folds(groups)
    by_fold = {fold: refit(REGIONS, folds != fold)[0] for fold in set(folds)}
    raw = (log_odds[REGIONS] - old.intercept) / old.slope

    def judged(each_row: Sequence[Fit]) -> Judged:
        p = expit(
            [fit.slope * value + fit.intercept for fit, value in zip(each_row, raw, strict=True)]
        )
        bounds = [fit.thresholds[band] for fit, band in zip(each_row, regions.bands, strict=True)]
        return Judged.of(regions, groups[regions.samples], p, bounds)

    after = judged([by_fold[fold] for fold in folds[regions.samples]])
    return replace(base, manifest=manifest), judged([old] * len(raw)), after


def _check_folds(groups: NDArray[np.str_]) -> NDArray[np.intp]:
    """By drive. A lone drive is cut into stretches, which is the nearest that it comes."""
    drives, index = np.unique(groups, return_inverse=True)
    return (
        index % MOST_FOLDS
        if len(drives) > 1
        else np.arange(len(groups)) * MOST_FOLDS // len(groups)
    )


def _rescaled(bounds: Thresholds, slope: float, intercept: float) -> Thresholds:
    return Thresholds(*expit(slope * logit(astuple(bounds)) + intercept).tolist())
