"""Fit a caption bundle."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import Ridge

from metatoken_node.camera.overlap import covered
from metatoken_node.captions.bundle import (
    GENERAL,
    KNOWN,
    CaptionBundle,
    CaptionManifest,
    Probes,
    by_category,
)
from metatoken_node.errors import MetaTokenError
from metatoken_node.scoring.archive import Binding
from metatoken_node.scoring.meta_model import Features, as_table
from metatoken_node.sources.vlm.metatoken import fit_co_occurrence
from metatoken_node.training import meta_fit
from metatoken_node.training.caption_corpus import Captioned
from metatoken_node.training.fitting import FEWEST_OF_A_KIND, MOST_FOLDS
from metatoken_node.types import Flags, Floats, Numbers

TRUE_DOUBTED = 0.1
"""The share of true objects that may be doubted."""
_PROBE_PENALTY, _EVIDENCE_PENALTY = 10.0, 0.3
_OF_A_CATEGORY = ("I", "H", "evidence_best", "evidence_mean")


@dataclass(frozen=True)
class Mentions:
    """A row for each mention."""

    rows: list[Features]
    is_true: Flags
    folds: NDArray[np.int_]

    @property
    def names(self) -> list[str]:
        return list({name: None for row in self.rows for name in row})


def fit_captions(
    corpus: Sequence[Captioned], categories: Sequence[str], binding: Binding, clip: str | None
) -> CaptionBundle:
    mentions, trees, scalings, scores = out_of_fold(corpus, categories), {}, {}, {}
    ends = np.cumsum([len(each.caption.names) for each in corpus])[:-1]
    for kind in (GENERAL, KNOWN):
        read = [name for name in mentions.names if kind == KNOWN or name not in _OF_A_CATEGORY]
        trees[kind], log_odds = meta_fit.cross_fit(
            as_table(mentions.rows, read),
            mentions.is_true.astype(float),
            read,
            mentions.folds,
            kind,
        )
        parts = zip(corpus, np.split(log_odds, ends), strict=True)
        log_odds = np.concatenate([by_category(each.caption, own) for each, own in parts])
        slope, intercept = scalings[kind] = meta_fit.fit_calibration(log_odds, mentions.is_true)
        scores[kind] = expit(-slope * log_odds - intercept)
    # The mentions of one object share a score, and an object that is named often counts once.
    true_objects = np.unique(scores[KNOWN][mentions.is_true])
    manifest = CaptionManifest(
        binding=binding,
        categories=tuple(categories),
        scalings=scalings,
        doubt_from=float(np.quantile(true_objects, 1 - TRUE_DOUBTED)),
        clip=clip,
    )
    return CaptionBundle(manifest, trees, fit_probes(corpus, categories))


def out_of_fold(corpus: Sequence[Captioned], categories: Sequence[str]) -> Mentions:
    """Each caption as read by probes that never saw its photo."""
    folds = [zlib.crc32(each.photo.path.name.encode()) % MOST_FOLDS for each in corpus]
    is_true = np.concatenate([each.is_true for each in corpus])
    mention_folds = np.repeat(folds, [len(each.is_true) for each in corpus])
    for kind, rows in (("true", is_true), ("hallucinated", ~is_true)):
        if rows.sum() < FEWEST_OF_A_KIND:
            raise MetaTokenError(
                f"the captions hold {rows.sum()} {kind} mentions, and fitting needs "
                f"{FEWEST_OF_A_KIND}; add photos"
            )
        if len(set(mention_folds[rows])) < 2:
            raise MetaTokenError(
                f"all {rows.sum()} {kind} mentions fall in one of the {MOST_FOLDS} groups that the "
                "photos are split into, which leaves none to check on; add photos"
            )
    probes = {
        held: fit_probes(
            [each for each, fold in zip(corpus, folds, strict=True) if fold != held], categories
        )
        for held in set(folds)
    }
    features = [
        row
        for each, fold in zip(corpus, folds, strict=True)
        for row in probes[fold].rows(each.caption, categories)
    ]
    return Mentions(features, is_true, mention_folds)


def fit_probes(corpus: Sequence[Captioned], categories: Sequence[str]) -> Probes:
    named = [{name.category for name in each.caption.names} for each in corpus]
    numbers = [{at for at, name in enumerate(categories) if name in each} for each in named]
    photos = {each.photo.path: each for each in corpus}.values()
    return Probes(
        fit_co_occurrence(numbers, len(categories)),
        _fit_linear(
            np.concatenate([each.caption.hidden for each in corpus if each.caption.names]),
            np.concatenate([each.is_true for each in corpus]) * 1.0,
            _PROBE_PENALTY,
        ),
        _fit_linear(
            np.concatenate([each.caption.image for each in photos]),
            np.concatenate([_shown(each, categories) for each in photos]),
            _EVIDENCE_PENALTY,
        ),
    )


def _shown(captioned: Captioned, categories: Sequence[str]) -> Numbers:
    """(image tokens, categories): how much of a token a box covers, against its best token."""
    record, count = captioned.photo.record, len(captioned.caption.image)
    rows, columns = np.divmod(np.arange(count), side := isqrt(count))
    cells = np.c_[columns, rows, columns + 1, rows + 1] / side * ((record.width, record.height) * 2)
    shown = np.zeros((count, len(categories)))
    for name, box in captioned.photo.objects:
        cover, column = covered(cells, box), shown[:, categories.index(name)]
        np.maximum(column, cover / max(cover.max(), 1e-9), out=column)
    return shown


def _fit_linear(inputs: Floats, targets: Numbers, penalty: float) -> Floats:
    """Ridge regression, as weights for the inputs as they are, and then the bias."""
    scale = inputs.std(axis=0) + 1e-6
    ridge = Ridge(penalty * len(inputs)).fit(inputs / scale, targets.astype(np.float32))
    weights = np.reshape(ridge.coef_ / scale, (-1, len(scale)))
    return np.asarray(np.c_[weights, np.ravel(ridge.intercept_)].T, np.float32).reshape(
        -1, *targets.shape[1:]
    )
