"""One camera's evidence in, an observation out. Nothing here depends on earlier verdicts.

Either source can raise the alarm. It takes all that the bundle names, and a camera that sees, for
a score that may become `clear`.
"""

import math
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import starmap

import numpy as np

from metatoken_node.camera.frozen import fingerprint
from metatoken_node.camera.regions import Crop
from metatoken_node.camera.shapes import holds
from metatoken_node.camera.view import View
from metatoken_node.camera.visibility import reach_into
from metatoken_node.fusion import findings
from metatoken_node.fusion.ageing import Scored, faded, say_at
from metatoken_node.fusion.bundle import Bundle
from metatoken_node.fusion.causes import causes_of
from metatoken_node.fusion.detections import sure
from metatoken_node.fusion.reading import CELLS, REGIONS, Reading, meta_model_name
from metatoken_node.fusion.sightings import joined
from metatoken_node.scoring.meta_model import Features
from metatoken_node.sources.evidence import Evidence
from metatoken_node.sources.sight import shipped_sight
from metatoken_node.types import (
    SOURCES,
    Answer,
    Boxes,
    Observation,
    Reason,
    Region,
    Score,
    Sighting,
    SourceName,
)

_EVIDENCE_KEPT = 8
_VIEWS_KEPT = 4096


class Fusion:
    def __init__(self, bundle: Bundle, settings: str = "", deadline_s: float = 0) -> None:
        """`settings` go with every observation.

        Beside the box source, a look of the language model counts for `deadline_s` after its frame.
        """
        self.bundle, self._settings, self.sources = bundle, settings, bundle.manifest.sources
        self.deadline_ns = round(deadline_s * 1e9) if self.sources == SOURCES else 0
        self._evidence = {name: deque[Evidence](maxlen=_EVIDENCE_KEPT) for name in self.sources}
        self._hidden: deque[tuple[int, Crop, Boxes]] = deque(maxlen=_VIEWS_KEPT)
        self._sighted: Evidence | None = None
        self._now_ns = 0

    def advance_to(self, stamp_ns: int) -> None:
        """If time has not moved forward, all evidence so far is of another scene."""
        if stamp_ns <= self._now_ns:
            self._hidden.clear()
            for recent in self._evidence.values():
                recent.clear()
        self._now_ns = stamp_ns

    def add(self, evidence: Evidence) -> None:
        """For any recent view, even one that has been observed already."""
        self._evidence[evidence.source].appendleft(evidence)

    def evidence_on(self, view: View) -> dict[SourceName, Evidence]:
        """Of each source, the last to come that counts for this view."""
        found: dict[SourceName, Evidence] = {}
        for source, recent in self._evidence.items():
            oldest_ns = view.stamp_ns - (self.deadline_ns if source == "vlm" else 0)
            for each in recent:
                if each.crop == view.crop and oldest_ns <= each.stamp_ns <= view.stamp_ns:
                    found.setdefault(source, each)
        return found

    def observe(
        self, view: View, sources: Collection[SourceName] = (), part: str | None = None
    ) -> Observation:
        """From the evidence that has come so far.

        For comparisons, `sources` narrows the bundle's, and `part` names other trees to score by.
        """
        wanted = sources or self.sources
        evidence = {name: each for name, each in self.evidence_on(view).items() if name in wanted}
        faults = tuple(f"{name}: {each.fault}" for name, each in evidence.items() if each.fault)
        reading = Reading.of(view.crop, view.light, evidence.values(), self.bundle.meta_models)
        lack, look = Reason.FAULT if faults else Reason.STALE, evidence.get("vlm")
        age_ns = view.stamp_ns - look.stamp_ns if look else 0
        places = _hiding_places(view, evidence.values())
        if not sources:
            self._remember(view, places)
        hidden_then = self._hidden_from(look) if look and age_ns else places
        observation = Observation(
            view.recorded_regions,
            (lack,) * len(view.regions),
            fingerprint(view.image, view.crop.quadrants),
            view.framing.horizon,
            {},
            view.crop.size,
            motion=view.motion,
            mounting=view.ground.mounting if view.ground else None,
            upside_down=view.framing.upside_down,
            sightings=self._new_sightings(look, hidden_then) if look else (),
            settings=self._settings,
            faults=faults,
            unseen=tuple(map(view.as_recorded, view.grid.outline(places))),
            answer_age_ns=age_ns,
        )
        if not reading.sources:
            return observation
        scores, thresholds = self._aged_scores(view, reading, age_ns, part)
        objects = evidence["boxes"].objects if "boxes" in evidence else None
        observation = replace(
            observation,
            thresholds=thresholds,
            people=findings.people(view, reading, objects, self.bundle.manifest.box_scaling),
            heat=findings.heat(view, reading),
        )
        if objects and reading.candidates:
            others = findings.road_objects(view, objects, reading.candidates)
            observation = joined(replace(observation, box_source="boxes", objects=others))
        missing = lack if len(reading.sources) < len(wanted) else None
        lacks = [
            missing or (Reason.STALE if reach_into(each, hidden_then).any() else None)
            for each in view.regions
        ]
        seen = _as_seen(scores, view, places, reading, observation, lacks)
        return replace(observation, scores=seen)

    def _remember(self, view: View, hiding_places: Boxes) -> None:
        while self._hidden and self._hidden[-1][0] < view.stamp_ns - self.deadline_ns:
            self._hidden.pop()
        self._hidden.appendleft((view.stamp_ns, view.crop, hiding_places))

    def _hidden_from(self, look: Evidence) -> Boxes:
        """A look at a covered lens says nothing of the road once the cover has gone."""
        own = (places for *of, places in self._hidden if of == [look.stamp_ns, look.crop])
        return next(own, np.array([look.crop.watched]))

    def _new_sightings(self, look: Evidence, hidden: Boxes) -> tuple[Sighting, ...]:
        """Each look's are given once."""
        sightings, self._sighted = () if look is self._sighted else look.sightings, look
        if sightings and any(reach_into(each, hidden).any() for each in look.crop.quadrants):
            return tuple(
                Sighting(each.thing, None, each.reason or Reason.BLIND) for each in sightings
            )
        return sightings

    def _aged_scores(self, view: View, reading: Reading, age_ns: int, part: str | None) -> Scored:
        quadrants = view.crop.quadrants
        if view.regions[: len(quadrants)] != quadrants:
            return self._of_kind(view.regions, CELLS, reading, age_ns, part)
        scored = self._of_kind(quadrants, REGIONS, reading, age_ns, part)
        if not (extra := view.regions[len(quadrants) :]):
            return scored
        more = self._of_kind(extra, CELLS, reading, age_ns, None)
        return Scored([*scored.scores, *more.scores], {**scored.thresholds, **more.thresholds})

    def _of_kind(
        self, regions: Sequence[Region], kind: str, reading: Reading, age_ns: int, part: str | None
    ) -> Scored:
        rows = [reading.features(region, kind) for region in regions]
        scored = self._scores(regions, rows, part or meta_model_name(kind, reading.sources))
        if not (age_ns and reading.sources == SOURCES):
            return scored
        say = float(say_at(age_ns / 1e9, self.bundle.manifest.look_half_life_s))
        return faded(
            regions, scored, self._scores(regions, rows, meta_model_name(kind, ["boxes"])), say
        )

    def _scores(self, regions: Sequence[Region], rows: Sequence[Features], name: str) -> Scored:
        meta_model, manifest = self.bundle.meta_models[name], self.bundle.manifest
        answers: list[Answer | None] = [None] * len(rows)
        if "yes_margin" in rows[0]:
            answers = ["yes" if row["yes_margin"] > manifest.answer_prior else "no" for row in rows]
        chances = meta_model.probabilities(rows).tolist()
        scores = list(
            map(Score, chances, answers, starmap(causes_of, meta_model.contributions(rows)))
        )
        by_band = manifest.fits[name].thresholds
        return Scored(scores, {each.name: by_band[each.band] for each in regions})


def _hiding_places(view: View, evidence: Iterable[Evidence]) -> Boxes:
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
    lacks: Sequence[Reason | None],
) -> tuple[Score | Reason, ...]:
    """A region that was not wholly seen keeps a score only where that could raise the alarm.

    `lacks` says for each why a source's word on it is missing, if one's is.
    """
    has_boxes, seen = observation.box_source == "boxes", list[Score | Reason]()
    certain = sure(observation.people) if has_boxes else ()
    each_region = zip(view.regions, observation.regions, scores, lacks, strict=True)
    for region, recorded, score, lack in each_region:
        unseen, can_alarm = lack, True
        if not view.shows(region) or reach_into(region, hiding_places).any():
            unseen, can_alarm = Reason.BLIND, any(holds(recorded, each.box) for each in certain)
        elif reading.is_refused(region):
            unseen, can_alarm, score = Reason.REFUSED, has_boxes, replace(score, answer=None)
        if can_alarm and not math.isnan(score.p_pedestrian):
            seen.append(replace(score, unseen=unseen))
        else:
            seen.append(unseen or Reason.FAULT)
    return tuple(seen)
