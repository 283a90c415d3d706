"""How much say a look of the language model keeps as the frame that it saw grows old.

The trees that read both sources were fitted on looks at the frame itself. For an older look, their
log-odds fade into those of the trees that read the boxes alone, and so do their thresholds.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from metatoken_node.fusion.causes import Causes, leading
from metatoken_node.types import Numbers, Region, Score, Thresholds

_SUREST = 1e-12


class Scored(NamedTuple):
    scores: Sequence[Score]
    thresholds: Mapping[str, Thresholds]
    """By the regions' names."""


def say_at(age_s: float | Numbers, half_life_s: float) -> Numbers:
    """From 1 down to 0."""
    return np.asarray(np.exp2(-age_s / half_life_s))


def faded(regions: Sequence[Region], with_look: Scored, without: Scored, say: float) -> Scored:
    thresholds = {
        name: Thresholds(*_between(astuple(own), astuple(without.thresholds[name]), say).tolist())
        for name, own in with_look.thresholds.items()
    }
    scores = []
    for region, seen, boxed in zip(regions, with_look.scores, without.scores, strict=True):
        p, bounds = _between(seen.p_pedestrian, boxed.p_pedestrian, say), thresholds[region.name]
        # Someone may have stepped out since, so an old look cannot talk the boxes down.
        if boxed.p_pedestrian >= without.thresholds[region.name].yes:
            p = np.max([p, boxed.p_pedestrian, bounds.yes])
        # Nor is a region clear while a look that counts finds someone there.
        if seen.p_pedestrian >= with_look.thresholds[region.name].yes:
            p = np.maximum(p, bounds.clear)
        scores.append(replace(seen, p_pedestrian=float(p), causes=_causes(seen, boxed, say)))
    return Scored(scores, thresholds)


def _between(with_look: object, without: object, say: float) -> Numbers:
    log_odds = logit(np.clip(np.array([with_look, without]), _SUREST, 1 - _SUREST))
    return np.asarray(expit(say * log_odds[0] + (1 - say) * log_odds[1]))


def _causes(with_look: Score, without: Score, say: float) -> Causes:
    causes = defaultdict[str, float](float)
    for score, share in ((with_look, say), (without, 1 - say)):
        for name, value in score.causes:
            causes[name] += share * value
    return leading(causes)
