"""The horizon and the camera's height, from the sizes of people and cars.

On a flat road, feet lie below the horizon by their owner's height in the picture, times the
camera's height over their true one
(Hoiem, Efros and Hebert, "Putting Objects in Perspective", 2006).
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from metatoken_node.config import LOWEST_HORIZON
from metatoken_node.types import PERSON, Box, Numbers, RoadObject

BOX_HEIGHTS_M = {PERSON: 1.68, "car": 1.6}
SURE_SCORE = 0.9
_SHAPES = {PERSON: (0.2, 0.65), "car": (0.9, 3.6)}
"""Width over height, of one that is whole."""
_EDGE, _WIDEST, _HEIGHTS = 0.01, 0.45, (0.02, 0.45)
_HORIZONS = np.arange(0.005, 1, 0.005)
_CAMERA_HEIGHTS_M = np.geomspace(0.4, 5, 48)
_USUAL_HEIGHT_M, _HEIGHT_SPREAD = 1.6, 0.3
# Of feet from the line: by the road's slope, more at the picture's sides, and by people's sizes.
_ROAD_SPREAD, _SIDE_SPREAD, _SIZE_SPREAD = 0.015, 0.06, 0.1
_SAME_PLACE = 0.03, 0.01
_FEWEST_PLACES, _MOST_INDEPENDENT, _MOST_BOXES = 6, 25, 400
_LARGEST_ERROR = 0.03


class Estimate(NamedTuple):
    horizon: float
    error: float
    """About two standard deviations. Both are fractions of the frame's height."""
    height_m: float
    height_error_m: float
    boxes: int

    @property
    def is_sure(self) -> bool:
        return self.error <= _LARGEST_ERROR and self.horizon <= LOWEST_HORIZON


def standing(found: Iterable[RoadObject], shown: Box, size: tuple[int, int]) -> Numbers:
    """For each that is sure and whole: its middle, its feet, its height, and that for a metre.

    All are fractions of the upright frame, of which the detector saw `shown`.
    """
    inner, rows = shown.grown(-_EDGE * size[1]), []
    for category, box, score in found:
        if (
            category in _SHAPES
            and score >= SURE_SCORE
            and 0 < 0.999 * box.area < box.overlap(inner)
        ):
            tall, (slimmest, stoutest) = box.height / size[1], _SHAPES[category]
            is_sized = _HEIGHTS[0] < tall < _HEIGHTS[1] and box.width < _WIDEST * size[0]
            if is_sized and slimmest < box.width / box.height < stoutest:
                middle = (box.left + box.right) / 2 / size[0]
                rows.append((middle, box.bottom / size[1], tall, tall / BOX_HEIGHTS_M[category]))
    return np.reshape(rows, (-1, 4))


def estimated(frames: Sequence[Numbers]) -> Estimate | None:
    """From each frame's `standing`, in time order. None if there are too few."""
    boxes = np.concatenate([np.empty((0, 4)), *frames])
    boxes = boxes[:: len(boxes) // _MOST_BOXES + 1]
    # A parked car that is seen from a red light counts once.
    apart = abs(boxes[:, None, :3] - boxes[:, :3]) / (_SAME_PLACE[0], *[_SAME_PLACE[1]] * 2)
    weights = 1 / (apart < 1).all(axis=2).sum(axis=1)
    if weights.sum() < _FEWEST_PLACES:
        return None
    depths = _CAMERA_HEIGHTS_M[:, None] * boxes[:, 3]
    of_road = _ROAD_SPREAD + _SIDE_SPREAD * (boxes[:, 0] - 0.5) ** 2
    spreads = np.hypot(of_road, _SIZE_SPREAD * depths).astype(np.float32)
    misses = (
        (boxes[:, 1] - depths).astype(np.float32) - _HORIZONS.astype(np.float32)[:, None, None]
    ) / spreads
    fits = -2 * np.log1p(misses**2 / 3) - np.log(spreads)  # Student's t, of three degrees.
    horizon, spread, height_m, height_spread_m = _posterior(fits, weights)
    # On a hill the near and the far, or the start and the end, tell of different horizons.
    order, is_near = np.arange(len(boxes)) / len(boxes), boxes[:, 3] >= np.median(boxes[:, 3])
    parts = (order < 0.5, order >= 0.5, is_near)
    others = [_posterior(fits, weights * each)[0] - horizon for each in parts]
    error = 2 * math.hypot(spread, np.sqrt(np.mean(np.square(others))) / 2)
    height_error_m = 2 * math.hypot(height_spread_m, 0.04 * height_m)
    return Estimate(
        round(horizon, 3), round(error, 3), round(height_m, 2), round(height_error_m, 2), len(boxes)
    )


def _posterior(fits: Numbers, weights: Numbers) -> tuple[float, float, float, float]:
    """Mean and deviation of the horizon, and of the height. `fits` is (rows, heights, boxes)."""
    prior = -0.5 * (np.log(_CAMERA_HEIGHTS_M / _USUAL_HEIGHT_M) / _HEIGHT_SPREAD) ** 2
    log_chances = (
        fits @ weights.astype(fits.dtype) * min(_MOST_INDEPENDENT / weights.sum(), 1) + prior
    )
    chances = np.exp(log_chances - log_chances.max())
    moments = []
    for values, own in ((_HORIZONS, chances.sum(axis=1)), (_CAMERA_HEIGHTS_M, chances.sum(axis=0))):
        mean = float(np.average(values, weights=own))
        moments += [mean, float(np.sqrt(np.average((values - mean) ** 2, weights=own)))]
    return moments[0], moments[1], moments[2], moments[3]
