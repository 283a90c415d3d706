"""One camera's evidence in, an observation out. Nothing here depends on earlier verdicts.

Either source can raise the alarm. It takes all that the bundle names, and a camera that sees, for
a score that may become `clear`.
"""

import math
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from metatoken_node.camera.frozen import fingerprint
from metatoken_node.camera.labels import holds
from metatoken_node.camera.view import View
from metatoken_node.camera.visibility import reach_into
from metatoken_node.fusion import findings
from metatoken_node.fusion.bundle import Bundle
from metatoken_node.fusion.detections import sure
from metatoken_node.fusion.reading import CELLS, REGIONS, Reading, meta_model_name
from metatoken_node.sources.evidence import Evidence
from metatoken_node.sources.sight import shipped_sight
from metatoken_node.types import (
    Answer,
    Boxes,
    Observation,
    Reason,
    Region,
    Score,
    Sighting,
    SourceName,
)

_EVIDENCE_KEPT = 16


class Fusion:
    def __init__(self, bundle: Bundle, settings: str = "") -> None:
        """`settings` go with every observation."""
        self.bundle, self._settings, self.sources = bundle, settings, bundle.manifest.sources
        self._evidence: deque[Evidence] = deque(maxlen=_EVIDENCE_KEPT)

    def add(self, evidence: Evidence) -> None:
        """In any order, and for any recent view."""
        self._evidence.append(evidence)

    def evidence_on(self, view: View) -> dict[SourceName, Evidence]:
        return {
            each.source: each
            for each in self._evidence
            if (each.stamp_ns, each.crop) == (view.stamp_ns, view.crop)
        }

    def observe(
        self, view: View, sources: Collection[SourceName] = (), part: str | None = None
    ) -> Observation:
        """From the evidence that has come so far.

        For comparisons, `sources` narrows the bundle's, and `part` names other trees to score by.
        """
        wanted = sources or self.sources
        evidence = [each for each in self.evidence_on(view).values() if each.source in wanted]
        faults = tuple(f"{each.source}: {each.fault}" for each in evidence if each.fault)
        reading = Reading.of(view.crop, view.light, evidence, self.bundle.meta_models)
        lack = Reason.FAULT if faults else Reason.STALE
        places = _hiding_places(view, evidence)
        sightings = [sighting for each in evidence for sighting in each.sightings]
        if any(reach_into(each.box, places).any() for each in view.crop.quadrants):
            sightings = [
                Sighting(each.thing, None, each.reason or Reason.BLIND) for each in sightings
            ]
        observation = Observation(
            tuple(replace(each, box=view.as_recorded(each.box)) for each in view.regions),
            (lack,) * len(view.regions),
            fingerprint(view.image, view.crop.quadrants),
            view.framing.horizon,
            {},
            view.crop.size,
            motion=view.motion,
            mounting=view.ground.mounting if view.ground else None,
            upside_down=view.framing.upside_down,
            sightings=tuple(sightings),
            settings=self._settings,
            faults=faults,
            unseen=tuple(map(view.as_recorded, view.grid.outline(places))),
        )
        if not reading.sources:
            return observation
        kind = REGIONS if view.regions == view.crop.quadrants else CELLS
        name = part or meta_model_name(kind, reading.sources)
        objects = next((each.objects for each in evidence if each.objects), None)
        observation = replace(
            observation,
            thresholds=self.bundle.manifest.fits[name].thresholds,
            people=findings.people(view, reading, objects, self.bundle.manifest.box_scaling),
            heat=findings.heat(view, reading),
        )
        if objects and reading.candidates:
            others = findings.road_objects(view, objects, reading.candidates)
            observation = replace(observation, box_source="boxes", objects=others)
        scores = self._scores(view.regions, reading, kind, name)
        missing = lack if len(reading.sources) < len(wanted) else None
        seen = _as_seen(scores, view, places, reading, observation, missing)
        return replace(observation, scores=seen)

    def _scores(
        self, regions: Sequence[Region], reading: Reading, kind: str, name: str
    ) -> list[Score]:
        rows = [reading.features(region, kind) for region in regions]
        meta_model, prior = self.bundle.meta_models[name], self.bundle.manifest.answer_prior
        answers: list[Answer | None] = [
            ("yes" if row["yes_margin"] > prior else "no") if reading.replies else None
            for row in rows
        ]
        chances = meta_model.probabilities(rows).tolist()
        return list(map(Score, chances, answers, meta_model.causes(rows)))


def _hiding_places(view: View, evidence: Sequence[Evidence]) -> Boxes:
    """The box source tells best. Without it, they are judged from the picture alone."""
    told = (each.hiding_places for each in evidence if each.hiding_places is not None)
    if (places := next(told, None)) is None:
        places = shipped_sight().hiding_places(view)
    return np.vstack([places, *(each.box for each in view.blank)])


def _as_seen(
    scores: Sequence[Score],
    view: View,
    hiding_places: Boxes,
    reading: Reading,
    observation: Observation,
    missing: Reason | None,
) -> tuple[Score | Reason, ...]:
    """A region that was not wholly seen keeps a score only where that could raise the alarm."""
    has_boxes, seen = observation.box_source == "boxes", list[Score | Reason]()
    certain = sure(observation.people) if has_boxes else ()
    for region, recorded, score in zip(view.regions, observation.regions, scores, strict=True):
        unseen, can_alarm = missing, True
        if not view.shows(region) or reach_into(region.box, hiding_places).any():
            unseen, can_alarm = Reason.BLIND, any(holds(recorded.box, each.box) for each in certain)
        elif reading.is_refused(region):
            unseen, can_alarm, score = Reason.REFUSED, has_boxes, replace(score, answer=None)
        if can_alarm and not math.isnan(score.p_pedestrian):
            seen.append(replace(score, unseen=unseen))
        else:
            seen.append(unseen or Reason.FAULT)
    return tuple(seen)
