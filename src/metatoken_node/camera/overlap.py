"""How boxes overlap. Arguments are (..., 4), and broadcast against each other."""

import numpy as np
from numpy.typing import ArrayLike

from metatoken_node.types import Numbers

_TINY = 1e-9


def sides(boxes: ArrayLike) -> Numbers:
    edges = np.asarray(boxes, float)
    return np.asarray(edges[..., 2:] - edges[..., :2])


def centres(boxes: ArrayLike) -> Numbers:
    return np.asarray(np.asarray(boxes)[..., :2] + sides(boxes) / 2)


def covered(boxes: ArrayLike, by: ArrayLike) -> Numbers:
    """The share of `boxes` that lies within `by`."""
    return _shared(boxes, by) / np.maximum(_area(sides(boxes)), _TINY)


def iou(one: ArrayLike, other: ArrayLike) -> Numbers:
    shared = _shared(one, other)
    return shared / np.maximum(_area(sides(one)) + _area(sides(other)) - shared, _TINY)


def _shared(one: ArrayLike, other: ArrayLike) -> Numbers:
    one, other = np.asarray(one, float), np.asarray(other, float)
    inside = np.minimum(one[..., 2:], other[..., 2:]) - np.maximum(one[..., :2], other[..., :2])
    return _area(np.maximum(inside, 0))


def _area(lengths: Numbers) -> Numbers:
    return lengths[..., 0] * lengths[..., 1]
