"""One camera's evidence in, an observation out. Nothing here depends on earlier verdicts."""

import math
from collections import deque
from dataclasses import replace

import numpy as np
from scipy.special import expit

from metatoken_node.camera.frozen import fingerprint
from metatoken_node.camera.view import View
from metatoken_node.fusion.bundle import Bundle
from metatoken_node.fusion.reading import Reading
from metatoken_node.sources.evidence import Evidence
from metatoken_node.types import Box, HeatMap, Observation, Pedestrian, Reason, Score

_LEAST_BOX_SCORE = 0.02
_EVIDENCE_KEPT = 16


class Fusion:
    def __init__(self, bundle: Bundle, settings: str = "") -> None:
        """`settings` go with every observation."""
        self.bundle, self._settings = bundle, settings
        self._evidence: deque[Evidence] = deque(maxlen=_EVIDENCE_KEPT)

    def add(self, evidence: Evidence) -> None:
        """In any order, and for any recent view."""
        self._evidence.appendleft(evidence)

    def evidence_on(self, view: View) -> Evidence | None:
        own = (each for each in self._evidence if each.stamp_ns == view.stamp_ns)
        return next((each for each in own if each.crop == view.crop), None)

    def observe(self, view: View, part: str | None = None) -> Observation:
        """From the evidence that has come so far. `part` names another meta-model to score by."""
        evidence = self.evidence_on(view)
        observation = Observation(
            tuple(replace(each, box=view.as_recorded(each.box)) for each in view.regions),
            (Reason.FAULT if evidence else Reason.STALE,) * len(view.regions),
            fingerprint(view.image, view.crop.quadrants),
            view.framing.horizon,
            {},
            view.crop.size,
            motion=view.motion,
            mounting=view.ground.mounting if view.ground else None,
            upside_down=view.framing.upside_down,
            sightings=evidence.sightings if evidence else (),
            settings=self._settings,
        )
        if not evidence or evidence.fault:
            return observation
        reading = Reading.of(evidence, self.bundle.meta_models)
        name = part or reading.kind(view.regions)
        return replace(
            observation,
            scores=self._scores(view, reading, name),
            thresholds=self.bundle.manifest.fits[name].thresholds,
            people=_people(view, reading),
            heat=_heat(view, evidence),
        )

    def _scores(self, view: View, reading: Reading, name: str) -> tuple[Score | Reason, ...]:
        rows, meta_model = (
            reading.rows(view.regions, reading.kind(view.regions)),
            self.bundle.meta_models[name],
        )
        chances, causes = meta_model.probabilities(rows).tolist(), meta_model.causes(rows)
        scores: list[Score | Reason] = []
        for region, row, p, why in zip(view.regions, rows, chances, causes, strict=True):
            says_yes = row["yes_margin"] > self.bundle.manifest.answer_prior
            if not view.sees(region):
                scores.append(Reason.BLIND)
            elif reading.is_refused(region):
                scores.append(Reason.REFUSED)
            else:
                scores.append(
                    Reason.FAULT if math.isnan(p) else Score(p, "yes" if says_yes else "no", why)
                )
        return tuple(scores)


def _people(view: View, reading: Reading) -> tuple[Pedestrian, ...]:
    if not (patches := reading.vlm.patches):
        return ()
    people, scores = [], expit(reading.patch_box_logits).tolist()
    edges = np.clip(patches.boxes, 0, view.crop.size * 2).round().astype(int).tolist()
    for upright, score in zip(map(Box._make, edges), scores, strict=True):
        if score >= _LEAST_BOX_SCORE and upright.width > 0 and upright.height > 0:
            box = view.as_recorded(upright)
            people.append(
                Pedestrian(box, score, None, view.ground.position(box) if view.ground else None)
            )
    return tuple(sorted(people, key=lambda each: -each.score))


def _heat(view: View, evidence: Evidence) -> tuple[HeatMap, ...]:
    if not evidence.patches:
        return ()
    step = -1 if view.framing.upside_down else 1
    return tuple(
        HeatMap(replace(region, box=view.as_recorded(region.box)), levels[::step, ::step])
        for region, levels in zip(view.crop.quadrants, evidence.patches.heat, strict=True)
    )
