"""Fit a whole bundle."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.model_selection import StratifiedGroupKFold

from metatoken_node.camera.labels import region_label
from metatoken_node.camera.mosaic import Layout
from metatoken_node.camera.regions import BANDS
from metatoken_node.errors import MetaTokenError
from metatoken_node.fusion.bundle import (
    Budget,
    Bundle,
    Fit,
    Manifest,
)
from metatoken_node.fusion.reading import BOXES, CELLS, REGIONS, Reading
from metatoken_node.scoring.archive import Binding
from metatoken_node.scoring.meta_model import as_table
from metatoken_node.training import meta_fit
from metatoken_node.training.evidence_fit import fit_evidence
from metatoken_node.training.samples import Sample
from metatoken_node.training.tables import read_rows, scored_rows
from metatoken_node.training.thresholds import (
    cross_validated_false_clear,
    drives_for_guarantee,
    fit_thresholds,
)
from metatoken_node.types import Flags

MOST_FOLDS = 5
FEWEST_OF_A_KIND = 5
FEWEST_ON_ROAD = 50
FEWEST_RECORDED = 200
"""With fewer positives, a 2% threshold would rest on the three hardest."""
_VISUAL = ("evidence", "box_")
# The detector's meta-models, then those that only `evaluate` runs, with the features of each.
_READS: dict[str, Callable[[str], bool]] = {
    REGIONS: lambda name: True,
    CELLS: lambda name: True,
    "logit": lambda name: name == "yes_margin",
    "metatoken": lambda name: not name.startswith((*_VISUAL, "is_far")),
    "evidence": lambda name: name.startswith((*_VISUAL, "is_far")),
}


def fit_bundle(
    samples: Sequence[Sample],
    checks: Sequence[Sample],
    binding: Binding,
    layout: Layout,
    miss_budget: float,
) -> Bundle:
    """Each stage learns from what the one before gave for drives that it had not seen.

    `checks` are not fitted on. They join the recorded frames in setting the thresholds.
    """
    folds = np.array(assign_folds(samples))
    _check_enough(samples, folds)
    trees, fits, scores = {}, {}, {}
    if binding.patch_layers:
        head, trees[BOXES], readings = fit_evidence(samples, folds.tolist(), layout)
    else:
        head, no_boxes = None, np.empty(0)
        readings = [Reading(each.crop, each.vlm, no_boxes) for each in samples]
    tables, kinds = scored_rows(samples, readings), np.array([each.kind for each in samples])
    for name, reads in _READS.items():
        if name == "evidence" and not head:
            continue
        rows = tables.get(name, tables[REGIONS])
        names = list(filter(reads, rows.features[0]))
        table = as_table(rows.features, names)
        trees[name], log_odds = meta_fit.cross_fit(
            table, rows.truth.astype(float), names, folds[rows.samples], name
        )
        on_road = _on_road(rows.truth, kinds[rows.samples], np.ones(len(table), bool))
        slope, intercept = meta_fit.fit_calibration(log_odds[on_road], rows.truth[on_road])
        fits[name] = Fit(slope=slope, intercept=intercept, thresholds={})
        scores[name] = expit(slope * log_odds + intercept)
    margins = as_table(tables[REGIONS].features, ["yes_margin"])[:, 0]
    prior = meta_fit.fit_answer_prior(margins, tables[REGIONS].truth)
    groups = [each.group for each in (*samples, *checks) if each.kind == "recorded"]
    budget = Budget(
        false_clear=miss_budget,
        drives=len(set(groups)),
        drives_for_guarantee=drives_for_guarantee(miss_budget),
    )
    bundle = Bundle(
        Manifest(binding=binding, answer_prior=prior, fits=fits, miss_budget=budget), trees, head
    )

    checked, measured = read_rows(bundle, checks, layout), {}
    for name, fit in dict(fits).items():
        rows, more = (each.get(name, each[REGIONS]) for each in (tables, checked))
        p = np.append(scores[name], bundle.meta_models[name].probabilities(more.features))
        truth, bands = np.append(rows.truth, more.truth), np.append(rows.bands, more.bands)
        kind = np.append(kinds[rows.samples], ["recorded"] * len(more.truth))
        drives = np.array([each.group for each in (*samples, *checks)])
        drives = drives[np.append(rows.samples, more.samples + len(samples))]
        thresholds = {}
        for band in BANDS:
            own = bands == band
            judged = own & (kind == "recorded")
            if truth[judged].sum() < FEWEST_RECORDED:
                judged = _on_road(truth, kind, own)
            thresholds[band] = fit_thresholds(p[judged], truth[judged], miss_budget)
            if name == REGIONS:
                positives = judged & truth
                measured[band] = cross_validated_false_clear(
                    p[positives], check_folds(drives[positives]), miss_budget
                )
        fits[name] = fit.model_copy(update={"thresholds": thresholds})
    budget = budget.model_copy(update={"cross_validated": measured})
    settled = {"fits": fits, "miss_budget": budget}
    return replace(bundle, manifest=bundle.manifest.model_copy(update=settled))


def assign_folds(samples: Sequence[Sample]) -> list[int]:
    """A fold for each view. Views of one drive share a fold; drives and photos spread evenly."""
    groups = [sample.group for sample in samples]
    count = min(len(set(groups)), len(samples) // 2, MOST_FOLDS)
    if count < 2:
        raise MetaTokenError("fitting needs at least two drives: one to fit, one to check on")
    folds = np.empty(len(samples), int)
    is_made = [sample.kind == "made" for sample in samples]
    for fold, (_, held) in enumerate(StratifiedGroupKFold(count).split(groups, is_made, groups)):
        folds[held] = fold
    return list(map(int, folds))


def check_folds(groups: NDArray[np.str_]) -> NDArray[np.intp]:
    """By drive. A lone drive is cut into stretches, which is the nearest that it comes."""
    drives, index = np.unique(groups, return_inverse=True)
    if len(drives) > 1:
        return index % MOST_FOLDS
    return np.arange(len(groups)) * MOST_FOLDS // len(groups)


def _on_road(truth: Flags, kinds: NDArray[np.str_], among: Flags) -> Flags:
    """People in photos are large and easy, and would thin out the misses that the road has."""
    on_road = np.asarray(among & (kinds != "made"))
    return on_road if truth[on_road].sum() >= FEWEST_ON_ROAD else among


def _check_enough(samples: Sequence[Sample], folds: NDArray[np.int_]) -> None:
    scored = [
        (region_label(region, sample.labels, sample.crop.size[1]), region.band, fold)
        for sample, fold in zip(samples, folds, strict=True)
        for region in sample.quadrants
    ]
    for value, kind in ((True, "with"), (False, "without")):
        for band in BANDS:
            if (count := sum(each[:2] == (value, band) for each in scored)) < FEWEST_OF_A_KIND:
                raise MetaTokenError(
                    f"the labels give {count} {band} regions {kind} a pedestrian, and fitting "
                    f"needs {FEWEST_OF_A_KIND}; add drives or --photos"
                )
        if len({fold for truth, _, fold in scored if truth is value}) < 2:
            raise MetaTokenError(f"regions {kind} a pedestrian must come from at least two drives")
