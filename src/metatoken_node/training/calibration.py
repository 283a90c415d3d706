"""Suit a bundle to another camera: keep its models, and set its scaling and thresholds."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from metatoken_node.errors import MetaTokenError
from metatoken_node.fusion.bundle import (
    Budget,
    Bundle,
    Fit,
)
from metatoken_node.fusion.reading import REGIONS, meta_model_name
from metatoken_node.scoring.meta_model import as_table
from metatoken_node.sources.models import Models
from metatoken_node.training import meta_fit
from metatoken_node.training.fitting import FEWEST_OF_A_KIND, check_folds
from metatoken_node.training.samples import Sample
from metatoken_node.training.tables import read_rows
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

    def false_clear(self) -> dict[str, float]:
        """For each band that has pedestrians."""
        return {
            str(band): float(self.is_clear[self.truth & (self.bands == band)].mean())
            for band in dict.fromkeys(self.bands[self.truth])
        }


def recalibrate(
    base: Bundle, samples: Sequence[Sample], models: Models, miss_budget: float
) -> tuple[Bundle, Judged, Judged]:
    """The new bundle; then these frames as `base` judges them, and as it does, out of fold."""
    needed = drives_for_guarantee(miss_budget)
    tables, groups = read_rows(base, samples, models), np.array([each.group for each in samples])
    regions = tables[REGIONS]
    if min(regions.truth.sum(), (~regions.truth).sum()) < FEWEST_OF_A_KIND:
        raise MetaTokenError(
            f"the labels give {regions.truth.sum()} regions with a pedestrian and "
            f"{(~regions.truth).sum()} without; calibration needs {FEWEST_OF_A_KIND} of each"
        )
    refits = {}
    for name, (kind, sources) in base.manifest.meta_models().items():
        rows, model, old = tables[kind], base.meta_models[name], base.manifest.fits[name]
        log_odds = model.log_odds(as_table(rows.features, model.names))
        drives, folds = groups[rows.samples], check_folds(groups)[rows.samples]
        refits[name] = Refit(
            old,
            log_odds,
            rows.truth,
            rows.bands,
            drives,
            folds,
            miss_budget,
            rows.may_be_clear(sources),
        )
    fits = {name: each.fit() for name, each in refits.items()}
    main = refits[meta_model_name(REGIONS, base.manifest.sources)]
    counts, before, after = main.drive_counts(), main.earlier(), main.cross_validated(main.capped)
    are_new = {name.partition(" (")[0] for name in base.manifest.fitted_on}.isdisjoint(groups)
    budget = Budget(
        false_clear=miss_budget,
        guaranteed=min(counts.values()) >= needed and are_new,
        drives=min(counts.values()),
        drives_for_guarantee=needed,
        inherited=tuple(band for band, count in counts.items() if not count),
        cross_validated=after.false_clear(),
        earlier=before.false_clear(),
        capped=tuple(band for band in main.capped if counts[band]),
    )
    manifest = base.manifest.model_copy(update={"fits": fits, "miss_budget": budget})
    return replace(base, manifest=manifest), before, after


@dataclass(frozen=True)
class Refit:
    """One meta-model's scaling and thresholds, set anew. The arrays have a row for each region."""

    old: Fit
    log_odds: Numbers
    """As `old` calibrates them."""
    truth: Flags
    bands: NDArray[np.str_]
    drives: NDArray[np.str_]
    folds: NDArray[np.intp]
    miss_budget: float
    may_be_clear: Flags

    def fit(self) -> Fit:
        change = self._change(np.ones(len(self.truth), bool), self.capped)
        return Fit(
            slope=change.slope * self.old.slope,
            intercept=change.slope * self.old.intercept + change.intercept,
            thresholds=change.thresholds,
        )

    @cached_property
    def capped(self) -> tuple[str, ...]:
        """Bands where a threshold that is set on some folds is over budget on the others."""
        shares = self.cross_validated(()).false_clear()
        return tuple(band for band, share in shares.items() if share > self.miss_budget)

    def earlier(self) -> Judged:
        unchanged = Fit(slope=1, intercept=0, thresholds=self.old.thresholds)
        return self._judged([unchanged] * len(self.truth))

    def cross_validated(self, capped: Sequence[str]) -> Judged:
        by_fold = {fold: self._change(self.folds != fold, capped) for fold in set(self.folds)}
        return self._judged([by_fold[fold] for fold in self.folds])

    def drive_counts(self, used: Flags | bool = True) -> dict[str, int]:
        """How many drives each band's thresholds rest on; none if there are too few pedestrians."""
        fewest = min(FEWEST_TO_MOVE_A_THRESHOLD, drives_for_guarantee(self.miss_budget))
        positives = {band: used & self.truth & (self.bands == band) for band in self.old.thresholds}
        return {
            band: len(set(self.drives[rows])) if rows.sum() >= fewest else 0
            for band, rows in positives.items()
        }

    def _change(self, used: Flags, capped: Sequence[str]) -> Fit:
        """From the `used` rows, with a scaling that applies on top of the old one."""
        slope, intercept = meta_fit.fit_calibration(self.log_odds[used], self.truth[used])
        p, thresholds = expit(slope * self.log_odds + intercept), {}
        for band, count in self.drive_counts(used).items():
            bounds = earlier = _rescaled(self.old.thresholds[band], slope, intercept)
            if count:
                own = used & (self.bands == band)
                units = (
                    self.drives[own] if count >= drives_for_guarantee(self.miss_budget) else None
                )
                bounds = fit_thresholds(
                    p[own], self.truth[own], self.miss_budget, units, self.may_be_clear[own]
                )
            if band in capped:
                bounds = replace(bounds, clear=min(bounds.clear, earlier.clear))
            thresholds[band] = bounds
        return Fit(slope=slope, intercept=intercept, thresholds=thresholds)

    def _judged(self, changes: Sequence[Fit]) -> Judged:
        slopes, intercepts = np.reshape(
            [(each.slope, each.intercept) for each in changes], (-1, 2)
        ).T
        p = expit(slopes * self.log_odds + intercepts)
        bounds = [each.thresholds[band] for each, band in zip(changes, self.bands, strict=True)]
        yes, clear = np.reshape([(each.yes, each.clear) for each in bounds], (-1, 2)).T
        return Judged(
            self.truth, self.bands, self.drives, p, p >= yes, (p < clear) & self.may_be_clear
        )


def _rescaled(bounds: Thresholds, slope: float, intercept: float) -> Thresholds:
    return Thresholds(*expit(slope * logit(astuple(bounds)) + intercept).tolist())
