"""Fit how fast a look of the language model loses its say."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from metatoken_node.fusion.ageing import say_at
from metatoken_node.fusion.bundle import Bundle
from metatoken_node.fusion.reading import REGIONS, meta_model_name
from metatoken_node.scoring.meta_model import as_table
from metatoken_node.sources.models import Models
from metatoken_node.training.samples import Sample
from metatoken_node.training.tables import read_by, scored_rows
from metatoken_node.types import SOURCES

_OLDEST_S, _FEWEST_POSITIVES = 2.2, 200
_HALF_LIVES_S = 0.05, 1.0


def with_half_life(bundle: Bundle, samples: Sequence[Sample], models: Models) -> Bundle:
    """Each frame's boxes are read with the looks at the frames before it.

    `samples` must be new to the bundle. With too few pedestrians, it keeps the half-life it has.
    """
    timed = [each for each in samples if each.stamp_ns is not None]
    if bundle.manifest.sources != SOURCES or not (pairs := list(_pairs(timed))):
        return bundle
    readings = [read_by(bundle, each, models) for each in timed]
    late = [
        replace(readings[then], candidates=readings[now].candidates, light=readings[now].light)
        for then, now, _ in pairs
    ]
    rows = scored_rows([timed[now] for _, now, _ in pairs], late, bundle.manifest.box_scaling)[
        REGIONS
    ]
    if rows.truth.sum() < _FEWEST_POSITIVES:
        return bundle
    ages_s = np.array([age_s for *_, age_s in pairs])[rows.samples]
    trees = (bundle.meta_models[meta_model_name(REGIONS, each)] for each in (SOURCES, SOURCES[:1]))
    with_look, without = (each.log_odds(as_table(rows.features, each.names)) for each in trees)

    def loss(half_life_s: float) -> float:
        log_odds = without + say_at(ages_s, half_life_s) * (with_look - without)
        return float(np.logaddexp(0, np.where(rows.truth, -log_odds, log_odds)).sum())

    fitted = {"look_half_life_s": round(float(minimize_scalar(loss, bounds=_HALF_LIVES_S).x), 2)}
    return replace(bundle, manifest=bundle.manifest.model_copy(update=fitted))


def _pairs(samples: Sequence[Sample]) -> Iterator[tuple[int, int, float]]:
    """An earlier frame, a later one of the same recording, and the seconds between them."""
    stamps_s = [(each.stamp_ns or 0) / 1e9 for each in samples]
    for now, sample in enumerate(samples):
        for then in reversed(range(now)):
            age_s, earlier = stamps_s[now] - stamps_s[then], samples[then]
            if (earlier.group, earlier.crop) != (sample.group, sample.crop):
                break
            if not 0 < age_s <= _OLDEST_S:
                break
            yield then, now, age_s
