"""Fit a bundle. Each stage learns from what the one before gave for drives it had not seen."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import expit
from sklearn.model_selection import StratifiedGroupKFold
from tqdm import tqdm

from metatoken_node.errors import MetaTokenError
from metatoken_node.geometry.regions import BANDS
from metatoken_node.scoring.bundle import Binding, Bundle, Manifest
from metatoken_node.scoring.evidence import EvidenceHead, evidence_features
from metatoken_node.scoring.meta_model import as_table
from metatoken_node.training import meta_fit
from metatoken_node.training.cached_model import CachedModel, load_patches
from metatoken_node.training.evidence_fit import choose_patches, fit_head
from metatoken_node.training.metrics import Figures
from metatoken_node.training.samples import Sample, run_model
from metatoken_node.training.views import PlannedView

MOST_FOLDS = 5
FEWEST_OF_A_KIND = 5
FEWEST_ON_ROAD = 50


def calibrate(
    plans: Iterable[PlannedView], model: CachedModel, miss_budget: float, sources: Sequence[str]
) -> tuple[Bundle, dict[str, Figures]]:
    """The bundle, and its out-of-fold figures for each band, before any filter."""
    samples = run_model(plans, model)
    folds = assign_folds(samples)
    scored = [
        (index, slot)
        for index, sample in enumerate(samples)
        for slot, truth in enumerate(sample.truths)
        if truth is not None
    ]
    truth = np.array([samples[index].truths[slot] for index, slot in scored], bool)
    bands = np.array([samples[index].regions[slot].band for index, slot in scored])
    row_folds = np.array([folds[index] for index, _ in scored])
    on_road = np.array([samples[index].is_drive for index, _ in scored])
    _check_enough(truth, bands, row_folds)

    head, evidence = _fit_evidence(samples, folds)
    rows = [samples[index].replies[slot] | evidence[index][slot] for index, slot in scored]
    names = list(rows[0])
    table = as_table(rows, names)
    log_odds = np.empty(len(rows))
    for fold in set(row_folds):
        held = row_folds == fold
        trees = meta_fit.fit_trees(table[~held], truth[~held], names)
        log_odds[held] = trees.predict(table[held], raw_score=True)
    slope, intercept = meta_fit.fit_calibration(log_odds, truth)
    p = expit(slope * log_odds + intercept)

    thresholds, figures = {}, {}
    for band in BANDS:
        # People in photos are large and easy, and would thin out the misses that the road has.
        judged = (bands == band) & on_road
        if truth[judged].sum() < FEWEST_ON_ROAD:
            judged = bands == band
        band_p, band_truth = p[judged], truth[judged]
        thresholds[band] = bounds = meta_fit.fit_thresholds(band_p, band_truth, miss_budget)
        figures[band] = Figures.of(band_truth, band_p >= bounds.yes, band_p < bounds.clear)
    manifest = Manifest(
        binding=Binding.of(model),
        answer_prior=meta_fit.fit_answer_prior(table[:, names.index("yes_margin")], truth),
        slope=slope,
        intercept=intercept,
        thresholds=thresholds,
        miss_budget=miss_budget,
        fitted_on=tuple(sources),
    )
    return Bundle(
        manifest, meta_fit.fit_trees(table, truth, names).model_to_string(), head
    ), figures


def assign_folds(plans: Sequence[Sample]) -> list[int]:
    """A fold for each view. Views of one drive share a fold; drives and photos spread evenly."""
    groups = [plan.group for plan in plans]
    count = min(len(set(groups)), len(plans) // 2, MOST_FOLDS)
    if count < 2:
        raise MetaTokenError("calibration needs at least two drives: one to fit, one to check on")
    folds = np.empty(len(plans), int)
    splits = StratifiedGroupKFold(count).split(groups, [plan.is_drive for plan in plans], groups)
    for fold, (_, held) in enumerate(splits):
        folds[held] = fold
    return list(map(int, folds))


def _check_enough(truth: np.ndarray, bands: np.ndarray, folds: np.ndarray) -> None:
    for value, kind in ((True, "with"), (False, "without")):
        for band in BANDS:
            if (count := np.sum((truth == value) & (bands == band))) < FEWEST_OF_A_KIND:
                raise MetaTokenError(
                    f"the labels give {count} {band} regions {kind} a pedestrian, and calibration "
                    f"needs {FEWEST_OF_A_KIND}; add drives or --photos"
                )
        if len(set(folds[truth == value])) < 2:
            raise MetaTokenError(f"regions {kind} a pedestrian must come from at least two drives")


def _fit_evidence(
    samples: Sequence[Sample], folds: Sequence[int]
) -> tuple[EvidenceHead, list[list[dict[str, float]]]]:
    """The head fitted on everything, and each sample's features from a head that never saw it."""
    sets = [choose_patches(sample, seed) for seed, sample in enumerate(samples)]
    heads = {
        held: fit_head([each for each, fold in zip(sets, folds, strict=True) if fold != held])
        for held in tqdm([*set(folds), None], "Fitting evidence", unit="fold")
    }
    return heads[None], [
        evidence_features(heads[fold].logits(load_patches(sample.outputs)), sample.regions)
        for sample, fold in zip(samples, folds, strict=True)
    ]
