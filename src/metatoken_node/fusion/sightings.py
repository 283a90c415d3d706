"""Sightings of things that the box source knows too, which it tells far better."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from metatoken_node.sources.vlm.phrases import box_class
from metatoken_node.sources.vlm.questions import USUAL_LOG_ODDS
from metatoken_node.types import PERSON, Observation, Sighting

_LEAST, _MOST = 0.05, 0.999
_BOX_WEIGHT, _ANSWER_WEIGHT, _BIAS = 1.0, 0.5, -1.5
# The detector boxes our own bonnet as a vehicle.
_WIDEST = 0.8


def class_scores(observation: Observation) -> dict[str, float]:
    """The best box of each class that has one."""
    found = [(PERSON, each.score) for each in observation.people] + [
        (each.category, each.score)
        for each in observation.objects
        if each.box.width < _WIDEST * observation.size[0]
    ]
    return dict(sorted(found, key=lambda each: each[1]))


def joined(observation: Observation) -> Observation:
    """For an observation that has the box source's boxes."""
    scores = class_scores(observation)
    return replace(
        observation, sightings=tuple(_joined(each, scores) for each in observation.sightings)
    )


def _joined(sighting: Sighting, scores: dict[str, float]) -> Sighting:
    if sighting.p_present is None or not (name := box_class(sighting.thing)):
        return sighting
    box = logit(np.clip(scores.get(name, 0), _LEAST, _MOST))
    answer = logit(sighting.p_present) - USUAL_LOG_ODDS
    return sighting._replace(
        p_present=float(expit(_BOX_WEIGHT * box + _ANSWER_WEIGHT * answer + _BIAS))
    )
