"""Fit a whole bundle."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.model_selection import StratifiedGroupKFold

from metatoken_node.camera.labels import SMALLEST_HEIGHT, region_label
from metatoken_node.camera.overlap import sides
from metatoken_node.camera.regions import BANDS
from metatoken_node.errors import MetaTokenError
from metatoken_node.fusion.bundle import (
    Budget,
    Bundle,
    Fit,
    Manifest,
)
from metatoken_node.fusion.reading import (
    BOXES,
    PARTS,
    REGIONS,
    Reading,
    known_features,
    meta_model_name,
    meta_models_for,
)
from metatoken_node.scoring.meta_model import ATTENTION, as_table
from metatoken_node.sources.models import Models
from metatoken_node.training import meta_fit
from metatoken_node.training.evidence_fit import fit_evidence
from metatoken_node.training.labels import box_truth
from metatoken_node.training.samples import Sample
from metatoken_node.training.tables import Rows, read_rows, scored_rows
from metatoken_node.training.thresholds import (
    cross_validated_false_clear,
    drives_for_guarantee,
    fit_thresholds,
)
from metatoken_node.types import SOURCES, Flags, Numbers, SourceName

MOST_FOLDS = 5
FEWEST_OF_A_KIND = 5
FEWEST_ON_ROAD = 50
FEWEST_RECORDED = 200
"""With fewer positives, a 2% threshold would rest on the three hardest."""
_MADE = ("staged", "photos")
_VISUAL = ("evidence", "box_")
_CAMERA_SHIFT = 2.0
_PART_READS: dict[str, Callable[[str], bool]] = {
    "logit": lambda name: name == "yes_margin",
    "metatoken": lambda name: not name.startswith((*_VISUAL, "is_far", "light")),
    "evidence": lambda name: name.startswith((*_VISUAL, "is_far")),
}


def fit_bundle(
    samples: Sequence[Sample],
    checks: Sequence[Sample],
    models: Models,
    sources: Collection[SourceName],
    miss_budget: float,
) -> Bundle:
    """Each stage learns from what the one before gave for drives that it had not seen.

    `checks` are not fitted on. They join the recorded frames in setting the thresholds.
    """
    folds = np.array(assign_folds(samples))
    _check_enough(samples, folds)
    binding = models.vlm.binding() if "vlm" in sources else None
    head, trees, fits, scores = None, {}, {}, {}
    if binding and binding.patch_layers:
        head, trees[BOXES], readings = fit_evidence(samples, folds.tolist(), models.vlm.layout)
    else:
        readings = list(map(Sample.reading, samples))
    box_scaling = _box_scaling(samples, readings)
    tables, kinds = (
        scored_rows(samples, readings, box_scaling),
        np.array([each.kind for each in samples]),
    )
    for name, kind, names in _features_read(tables, sources, has_patches=bool(head)):
        rows = tables[kind]
        table = as_table(rows.features, names)
        has_both = name == meta_model_name(kind, SOURCES)
        trees[name], log_odds = meta_fit.cross_fit(
            table,
            rows.truth.astype(float),
            names,
            folds[rows.samples],
            name,
            _from_other_cameras(table, names) if has_both else None,
        )
        on_road = _on_road(rows.truth, kinds[rows.samples], np.ones(len(log_odds), bool))
        slope, intercept = meta_fit.fit_calibration(log_odds[on_road], rows.truth[on_road])
        fits[name] = Fit(slope=slope, intercept=intercept, thresholds={})
        scores[name] = expit(slope * log_odds + intercept)

    regions, groups = (
        tables[REGIONS],
        {each.group for each in (*samples, *checks) if each.kind == "recorded"},
    )
    margins = as_table(regions.features, ["yes_margin"])[:, 0]
    manifest = Manifest(
        binding=binding,
        box_binding=models.boxes.binding() if "boxes" in sources else None,
        answer_prior=meta_fit.fit_answer_prior(margins, regions.truth) if binding else 0,
        box_scaling=box_scaling,
        fits=fits,
        miss_budget=Budget(
            false_clear=miss_budget,
            drives=len(groups),
            drives_for_guarantee=drives_for_guarantee(miss_budget),
        ),
    )
    bundle = Bundle(manifest, trees, head)
    return _with_thresholds(
        bundle, [*samples, *checks], tables, scores, read_rows(bundle, checks, models), len(samples)
    )


def _features_read(
    tables: Mapping[str, Rows], sources: Collection[SourceName], has_patches: bool
) -> Iterator[tuple[str, str, list[str]]]:
    """Each meta-model's name and kind, with the features that it reads."""
    for name, kind, some in meta_models_for(sources):
        known = known_features(kind, some, has_patches)
        is_attention = partial(re.fullmatch, ATTENTION) if "vlm" in some else lambda _: None
        names = [each for each in tables[kind].features[0] if each in known or is_attention(each)]
        yield name, kind, names
        if name == REGIONS:
            parts = (each for each in PARTS if has_patches or each != "evidence")
            yield from ((each, kind, list(filter(_PART_READS[each], names))) for each in parts)


def _from_other_cameras(table: Numbers, names: Sequence[str]) -> Numbers:
    """The evidence head's logits, each row's moved by as much as a new camera moves them.

    The head has seen the cameras that are fitted on and the detector has not, so the trees would
    otherwise trust the head more than it deserves elsewhere.
    """
    is_logit = [
        name.startswith(_VISUAL) and name not in ("box_count", "box_support") for name in names
    ]
    shifts = np.random.default_rng(0).normal(0, _CAMERA_SHIFT, len(table))
    return table + np.outer(shifts, is_logit)


def _box_scaling(samples: Sequence[Sample], readings: Sequence[Reading]) -> tuple[float, float]:
    """From drives, and from boxes of a size that labellers can be relied on for."""
    logits, truths = [np.empty(0)], [np.empty(0)]
    for sample, reading in zip(samples, readings, strict=True):
        if (found := reading.candidates) and sample.kind not in _MADE:
            is_tall = sides(found.boxes)[:, 1] >= SMALLEST_HEIGHT * sample.crop.size[1]
            logits.append(found.logits[is_tall])
            truths.append(box_truth(found.outlines, sample.labels)[is_tall])
    truth = np.concatenate(truths)
    is_known = ~np.isnan(truth)
    return meta_fit.fit_calibration(np.concatenate(logits)[is_known], truth[is_known] > 0)


def _with_thresholds(
    bundle: Bundle,
    samples: Sequence[Sample],
    fitted: Mapping[str, Rows],
    out_of_fold: Mapping[str, Numbers],
    checked: Mapping[str, Rows],
    first_check: int,
) -> Bundle:
    """`samples` are those that were fitted on and then, from `first_check`, the checks."""
    manifest, fits, measured = bundle.manifest, {}, {}
    budget = manifest.miss_budget
    kinds, groups = np.array([(each.kind, each.group) for each in samples]).T
    for name, (kind, sources) in manifest.meta_models().items():
        rows, more = fitted[kind], checked[kind]
        p = np.append(out_of_fold[name], bundle.meta_models[name].probabilities(more.features))
        truth, bands = np.append(rows.truth, more.truth), np.append(rows.bands, more.bands)
        where, thresholds = np.append(rows.samples, more.samples + first_check), {}
        may_be_clear = np.append(rows.may_be_clear(sources), more.may_be_clear(sources))
        for band in BANDS:
            judged = (bands == band) & (kinds[where] == "recorded")
            if truth[judged].sum() < FEWEST_RECORDED:
                judged = _on_road(truth, kinds[where], bands == band)
            thresholds[band] = fit_thresholds(
                p[judged], truth[judged], budget.false_clear, None, may_be_clear[judged]
            )
            if name == meta_model_name(REGIONS, manifest.sources):
                folds = check_folds(groups[where][judged & truth])
                measured[band] = cross_validated_false_clear(
                    np.where(may_be_clear, p, 1)[judged & truth], folds, budget.false_clear
                )
        fits[name] = manifest.fits[name].model_copy(update={"thresholds": thresholds})
    settled = {"fits": fits, "miss_budget": budget.model_copy(update={"cross_validated": measured})}
    return replace(bundle, manifest=manifest.model_copy(update=settled))


def assign_folds(samples: Sequence[Sample]) -> list[int]:
    """A fold for each view. Views of one drive share a fold; drives and photos spread evenly."""
    groups = [sample.group for sample in samples]
    count = min(len(set(groups)), len(samples) // 2, MOST_FOLDS)
    if count < 2:
        raise MetaTokenError("fitting needs at least two drives: one to fit, one to check on")
    folds = np.empty(len(samples), int)
    is_made = [sample.kind in _MADE for sample in samples]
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
    on_road = np.asarray(among & ~np.isin(kinds, _MADE))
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
