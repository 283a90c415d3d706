"""What an observation shows beside its scores, in the pixels that the camera gave."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from metatoken_node.camera.view import View
from metatoken_node.fusion.people import Candidates
from metatoken_node.fusion.reading import Reading
from metatoken_node.sources.evidence import Objects
from metatoken_node.types import (
    ALOFT,
    CYCLIST,
    OCCUPANT,
    PERSON,
    RIDER,
    Box,
    Boxes,
    Flags,
    HeatMap,
    Numbers,
    Pedestrian,
    RoadObject,
)

_LEAST_PERSON_SCORE, _LEAST_OBJECT_SCORE = 0.02, 0.3


def people(
    view: View, reading: Reading, objects: Objects | None, scaling: tuple[float, float]
) -> tuple[Pedestrian, ...]:
    """The detector's boxes, whose logits `scaling` calibrates; without it, the patches' own."""
    if (candidates := reading.candidates) and objects:
        boxes, outlines, shown = candidates.boxes, candidates.outlines, objects.window
        scores = candidates.scores(scaling)
    elif reading.patches and reading.patch_box_logits is not None:
        boxes = outlines = reading.patches.boxes
        scores, shown = expit(reading.patch_box_logits), view.crop.watched
    else:
        return ()
    found = []
    for index, outline in _kept(view, outlines, scores, _LEAST_PERSON_SCORE):
        person = Pedestrian(view.as_recorded(Box(*boxes[index].tolist())), float(scores[index]))
        if view.ground:
            person = view.ground.placed(person, view.as_recorded(shown))
        found.append(person._replace(box=outline))
    return tuple(found)


def road_objects(view: View, objects: Objects, candidates: Candidates) -> tuple[RoadObject, ...]:
    """The detector's other classes, and its people who are not walking."""
    found = {
        name: (objects.boxes, chances)
        for name, chances in objects.chances.items()
        if name != PERSON
    }
    kinds: dict[str, Flags | Numbers] = {
        OCCUPANT: candidates.in_vehicle > 0.5,
        ALOFT: candidates.aloft > 0.5,
        RIDER: candidates.is_riding,
        CYCLIST: candidates.on_bicycle,
    }
    found |= {name: (candidates.boxes, candidates.chances * each) for name, each in kinds.items()}
    return tuple(
        RoadObject(name, box, float(scores[index]))
        for name, (boxes, scores) in found.items()
        for index, box in _kept(view, boxes, scores, _LEAST_OBJECT_SCORE)
    )


def heat(view: View, reading: Reading) -> tuple[HeatMap, ...]:
    if not reading.patches:
        return ()
    step = -1 if view.framing.upside_down else 1
    return tuple(
        HeatMap(replace(region, box=view.as_recorded(region.box)), levels[::step, ::step])
        for region, levels in zip(view.crop.quadrants, reading.patches.heat, strict=True)
    )


def _kept(view: View, boxes: Boxes, scores: Numbers, least: float) -> list[tuple[int, Box]]:
    """Each with its index, the likeliest first."""
    order = np.argsort(-scores, kind="stable")[: np.sum(scores >= least)]
    edges = np.clip(boxes[order], 0, view.crop.size * 2).round().astype(int).tolist()
    return [
        (index, view.as_recorded(box))
        for index, box in zip(order.tolist(), map(Box._make, edges), strict=True)
        if box.width > 0 and box.height > 0
    ]
