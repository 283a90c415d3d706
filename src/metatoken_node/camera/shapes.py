"""How much of a box a region holds, whatever the region's shape."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from metatoken_node.camera.overlap import covered, sides
from metatoken_node.types import Box, Numbers, Region

SMALLEST_SHARE = 0.25
"""Of a pedestrian's box, for a region to hold them."""
_FEET = 0.1
"""Of a box's height."""
_POINTS = 512


def area_in(boxes: ArrayLike, region: Region) -> Numbers:
    """The share of each box, of (n, 4), that lies within it."""
    edges = np.reshape(np.asarray(boxes, float), (-1, 4))
    shares = covered(edges, region.box)
    if region.outline and (near := shares > 0).any():
        # Pushed into a box, the outline goes round what the two share.
        x, y = np.moveaxis(
            _along(region.outline).clip(edges[near, None, :2], edges[near, None, 2:]), -1, 0
        )
        areas = abs(((x[:, 1:] + x[:, :-1]) * np.diff(y)).sum(axis=1)) / 2
        shares[near] = (areas / sides(edges[near]).prod(axis=1)).round(4)
    return shares


def share_of_people(boxes: ArrayLike, region: Region) -> Numbers:
    """As `area_in`. An outline is drawn on the ground, so it also holds whoever stands in it."""
    shares = area_in(boxes, region)
    if not region.outline:
        return shares
    feet = np.array(boxes, float).reshape(-1, 4)
    head, sole = (3, 1) if region.upside_down else (1, 3)
    feet[:, head] = feet[:, sole] + _FEET * (feet[:, head] - feet[:, sole])
    return np.maximum(shares, area_in(feet, region))


def touches(region: Region, person: Box) -> bool:
    return region.box.overlap(person) > 0 and (
        not region.outline or share_of_people(person, region)[0] > 0
    )


def holds(region: Region, person: Box) -> bool:
    if region.outline:
        return bool(share_of_people(person, region)[0] >= SMALLEST_SHARE)
    return 0 < region.box.overlap(person) >= SMALLEST_SHARE * person.area


@lru_cache(maxsize=256)
def _along(outline: tuple[tuple[int, int], ...]) -> Numbers:
    """Close points all the way round, the corners among them."""
    corners = np.array([*outline, outline[0]], float)
    lengths = np.append(0, np.hypot(*np.diff(corners, axis=0).T).cumsum())
    places = np.union1d(lengths, np.linspace(0, lengths[-1], _POINTS))
    return np.column_stack([np.interp(places, lengths, each) for each in corners.T])
