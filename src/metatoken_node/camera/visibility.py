"""Whether a pedestrian could be hidden in a region, given which cells of a grid are spoilt."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from metatoken_node.camera.mosaic import resized
from metatoken_node.camera.overlap import covered
from metatoken_node.camera.regions import USUAL_HORIZONS, Crop
from metatoken_node.camera.shapes import SMALLEST_SHARE, share_of_people
from metatoken_node.types import Box, Boxes, Flags, Floats, Numbers, Pixels, Region

COLUMNS = 32
DARK_LEVEL = 65
"""A picture whose mean level, of 255, is lower counts as dark in the figures."""
# Of a child, over the depth of their feet below the horizon, from a camera on a van's roof.
_HEIGHT_OVER_DEPTH = 0.5
# In cells. Nearer than that, a hidden head and chest are enough to lose someone.
_SHORTEST, _TALLEST = 2, 4
# Scenery seldom looks doubtful over so many cells each way, so there less doubt is enough.
_BROAD, _BROAD_BONUS = 5, 2
_SAMPLE_PX = 96
# Grey levels of 255.
_UNLIT, _LEAST_CONTRAST = 16, 2


@dataclass(frozen=True)
class Grid:
    """Over the watched rows, in cells that are about square."""

    crop: Crop

    @cached_property
    def shape(self) -> tuple[int, int]:
        watched = self.crop.watched
        rows = round(COLUMNS * watched.height / watched.width)
        return min(max(rows, _TALLEST), COLUMNS), COLUMNS

    @cached_property
    def edges(self) -> tuple[Numbers, Numbers]:
        """Of the rows and of the columns, in pixels."""
        watched, (rows, columns) = self.crop.watched, self.shape
        return np.linspace(*watched[1::2], rows + 1), np.linspace(*watched[::2], columns + 1)

    @cached_property
    def depths(self) -> Numbers:
        """How far each row's lower edge lies below the horizon, as a fraction of the frame."""
        return self.edges[0][1:] / self.crop.size[1] - (self.crop.horizon or USUAL_HORIZONS[1])

    def places(self, logits: Floats) -> tuple[Boxes, Floats]:
        """The smallest person who could stand in each cell, and the mean logit over them."""
        (ys, xs), boxes, means = self.edges, [], []
        around = cv2.blur(logits, (_BROAD, _BROAD), borderType=cv2.BORDER_REPLICATE)
        logits = np.maximum(logits, around + _BROAD_BONUS)
        heights = _HEIGHT_OVER_DEPTH * self.depths * self.crop.size[1] / (ys[1] - ys[0])
        for end, tall in enumerate(np.clip(heights.round(), _SHORTEST, _TALLEST).astype(int), 1):
            if tall <= end:
                wide = (tall + 1) // 2
                sides = xs[:-wide], ys[end - tall], xs[wide:], ys[end]
                boxes.append(np.column_stack(np.broadcast_arrays(*sides)))
                columns = logits[end - tall : end].mean(axis=0)
                means.append(np.convolve(columns, np.ones(wide) / wide, "valid"))
        return np.concatenate(boxes), np.concatenate(means)

    def outline(self, places: Boxes) -> tuple[Box, ...]:
        """The cells that they cover, as a box for each run in a row."""
        ys, xs = self.edges
        y, x = ((each[:-1] + each[1:])[:, None] / 2 for each in (ys, xs))
        left, top, right, bottom = places.T
        is_hidden = ((top < y) & (y < bottom)) @ ((left < x) & (x < right)).T
        rows, turns = np.nonzero(np.diff(is_hidden, prepend=False, append=False))
        sides = xs[turns[::2]], ys[rows[::2]], xs[turns[1::2]], ys[rows[::2] + 1]
        return tuple(map(Box._make, np.column_stack(sides).round().astype(int).tolist()))


def reach_into(region: Region, places: Boxes) -> Flags:
    """Where the region would hold a person who stood there, or lies mostly behind them."""
    return (share_of_people(places, region) >= SMALLEST_SHARE) | (
        covered(region.box, places) >= 0.5
    )


def is_blank(image: Pixels) -> bool:
    """Unlit, or of one level throughout. This needs no model."""
    grey = cv2.cvtColor(resized(image, _SAMPLE_PX, _SAMPLE_PX), cv2.COLOR_RGB2GRAY)
    soft = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.5)
    return bool(np.mean(soft < _UNLIT) > 0.9 or np.ptp(soft) < _LEAST_CONTRAST)
