"""The detector's person boxes as candidates: one a person, and doubted where nobody could walk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from metatoken_node.camera.labels import SMALLEST_HEIGHT
from metatoken_node.camera.overlap import centres, covered, iou, sides
from metatoken_node.camera.regions import USUAL_HORIZONS, Crop
from metatoken_node.camera.shapes import SMALLEST_SHARE, share_of_people
from metatoken_node.sources.evidence import Objects
from metatoken_node.types import PERSON, Boxes, Flags, Numbers, Region

PERSON_FEATURES = tuple(
    f"person_{each}"
    for each in (
        "touching",
        "just_above",
        "partly_inside",
        "held",
        "second",
        "inside",
        "large",
        "count",
    )
)
_VEHICLES, _CYCLES = ("car", "bus", "truck", "train"), ("bicycle", "motorcycle")
_LEAST_CHANCE, _SAME_IOU = 0.005, 0.5
# Someone behind a car can look as if they were in it, so the doubt is never complete.
_MOST_DOUBT = 0.95
_NOBODY = -6.0
_MARGINS = -0.08, -0.025, 0.08, 0.025


@dataclass(frozen=True)
class Candidates:
    """In the upright picture. Each array has a row for each."""

    boxes: Boxes
    chances: Numbers
    """The detector's own, that it is a person."""
    in_vehicle: Numbers
    aloft: Numbers
    """Both from 0 to 1."""
    is_riding: Flags
    on_bicycle: Numbers
    """The detector's chance of a bicycle that they sit on."""

    @classmethod
    def of(cls, objects: Objects, crop: Crop) -> "Candidates":
        boxes, chances = _merged(objects.boxes, objects.chances[PERSON])
        is_above = objects.boxes[:, 3] >= boxes[:, 3:]
        on_cycle = (
            (covered(boxes[:, None], objects.boxes) > 0.25) * is_above * _chance(objects, _CYCLES)
        )
        is_riding = on_cycle.max(axis=1, initial=0) > 0.5
        doubts = _in_vehicle(boxes, objects), _aloft(boxes, crop)
        return cls(boxes, chances, *doubts, is_riding, _on_bicycle(boxes, objects))

    @cached_property
    def logits(self) -> Numbers:
        """That it is a person on this road."""
        doubt = _MOST_DOUBT * np.maximum(self.in_vehicle, self.aloft)
        return np.asarray(logit(np.clip(self.chances * (1 - doubt), 1e-4, 1 - 1e-4)))

    @property
    def outlines(self) -> Boxes:
        """As a labeller would draw them. The detector's boxes leave out hands and heels."""
        return self.boxes + np.tile(sides(self.boxes), 2) * _MARGINS

    def scores(self, scaling: tuple[float, float]) -> Numbers:
        """That each box fits a pedestrian, given the slope and intercept that calibrate it."""
        return np.asarray(expit(scaling[0] * self.logits + scaling[1]))

    def features(self, region: Region, frame_height_px: int) -> dict[str, float]:
        """`PERSON_FEATURES`. A size is the longer side, for the sake of someone who lies."""
        logits, sizes_px = self.logits, sides(self.boxes).max(axis=1, initial=0)
        held = share_of_people(self.boxes, region) / SMALLEST_SHARE
        tall = sizes_px / frame_height_px / SMALLEST_HEIGHT
        stretched = self.boxes + np.outer(sizes_px, (0, 0, 0, 0.15))

        def best(where: Flags, rank: int = 1) -> float:
            return float(np.sort(np.append([_NOBODY] * rank, logits[where]))[-rank])

        values = (
            best(held > 0),
            best(share_of_people(stretched, region) > 0),
            best((held > 0.5) & (tall > 0.6)),
            best((held > 0.8) & (tall > 0.8)),
            best((held > 0.8) & (tall > 0.8), rank=2),
            best((held > 1.2) & (tall > 1.1)),
            best((held > 1) & (tall > 2)),
            float(expit(logits) @ (np.minimum(held, 1) * np.minimum(tall, 1) ** 2)),
        )
        return dict(zip(PERSON_FEATURES, values, strict=True))


def _merged(boxes: Boxes, chances: Numbers) -> tuple[Boxes, Numbers]:
    """Several queries often find one person. The likeliest leads, and the others refine its box."""
    order = np.argsort(-chances)[: np.sum(chances >= _LEAST_CHANCE)]
    boxes, chances = boxes[order], chances[order]
    is_same = (iou(boxes[:, None], boxes) > _SAME_IOU) | np.eye(len(boxes), dtype=bool)
    is_free, leaders, merged = np.ones(len(boxes), bool), [], []
    for leader in range(len(boxes)):
        if is_free[leader]:
            group = is_free & is_same[leader]
            is_free &= ~group
            leaders.append(leader)
            merged.append(chances[group] ** 2 @ boxes[group] / np.sum(chances[group] ** 2))
    return np.reshape(merged, (-1, 4)), chances[leaders]


def _in_vehicle(boxes: Boxes, objects: Objects) -> Numbers:
    """An occupant is a head and shoulders, high up in a vehicle's box and far smaller than it.

    A pedestrian behind a bonnet lies within that box too, but is slender.
    """
    (widths, heights), (vehicle_widths, vehicle_heights) = (
        np.maximum(sides(each), 1).T for each in (boxes, objects.boxes)
    )
    # The detector also boxes our own bonnet as a car, often with the whole road above it.
    is_another = vehicle_widths < 0.8 * objects.window.width
    lift = (objects.boxes[:, 3] - boxes[:, 3:]) / vehicle_heights
    fits = (
        _ramp(covered(boxes[:, None], objects.boxes), 0.7, 0.95)
        * _ramp(lift, 0.25, 0.45)
        * _ramp(heights[:, None] / vehicle_heights, 0.45, 0.35)
        * _chance(objects, _VEHICLES)
        * is_another
    )
    is_squat = _ramp(widths / heights, 0.6, 0.8) * _ramp(widths / heights, 2.4, 2)
    return _ramp(fits.max(axis=1, initial=0), 0.3, 0.7) * is_squat


def _on_bicycle(boxes: Boxes, objects: Objects) -> Numbers:
    """Under them and in line with them. Someone who walks past a parked one is seldom both."""
    heights = np.maximum(sides(boxes)[:, 1:], 1)
    aside, below = np.moveaxis(centres(objects.boxes) - centres(boxes)[:, None], -1, 0) / heights
    lift = (objects.boxes[:, 3] - boxes[:, 3:]) / heights
    fits = _ramp(abs(aside), 0.3, 0.15) * _ramp(below, 0.9, 0.7) * _ramp(lift, -0.1, 0.05)
    fits *= _ramp(sides(objects.boxes)[:, 1] / heights, 0.25, 0.4) * _ramp(below, 0, 0.1)
    return np.asarray((fits * _chance(objects, ("bicycle",))).max(axis=1, initial=0))


def _aloft(boxes: Boxes, crop: Crop) -> Numbers:
    """A poster, or a mirror's bracket: the larger a person, the lower their feet must be.

    The rule leaves room for a hill and a wrong horizon together, and for a camera at any height.
    """
    height_px = crop.size[1]
    feet = boxes[:, 3] / height_px - (crop.horizon or USUAL_HORIZONS[0])
    highest_feet = np.minimum(0.6 * sides(boxes)[:, 1] / height_px - 0.18, 0.04)
    return _ramp(highest_feet - feet, -0.015, 0.015)


def _chance(objects: Objects, classes: tuple[str, ...]) -> Numbers:
    known = [objects.chances[name] for name in classes if name in objects.chances]
    return np.asarray(np.sum([np.zeros(len(objects.boxes)), *known], axis=0))


def _ramp(values: Numbers, low: float, high: float) -> Numbers:
    return np.clip((values - low) / (high - low), 0, 1)
