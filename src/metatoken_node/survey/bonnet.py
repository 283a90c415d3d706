"""The bonnet: an edge across the lower picture that stays put while the street goes by."""

from collections.abc import Sequence

import cv2
import numpy as np

from metatoken_node.camera.mosaic import resized
from metatoken_node.types import Pixels

_SIDE_PX, _FEWEST_FRAMES = 128, 6
_LEAST_STEP, _LASTING = 6, 0.8
"""An edge is so many grey levels, in this share of the frames."""
_MOST_STILL, _LEAST_ACROSS = 0.35, 0.7
_LEAST_ROAD, _ARCH = 0.1, 0.06
"""Of the frame's height: from the horizon to the bonnet, and how far its edge may curve."""


def thumbnail(image: Pixels) -> Pixels:
    return np.asarray(
        cv2.cvtColor(resized(image, _SIDE_PX, _SIDE_PX), cv2.COLOR_RGB2GRAY), np.uint8
    )


def bonnet_row(thumbnails: Sequence[Pixels], horizon: float) -> float | None:
    """1 if there is none. None if the vehicle stood still, when a stop line would pass for one."""
    if len(thumbnails) < _FEWEST_FRAMES:
        return None
    grey = np.array(thumbnails, np.int16)
    steps = np.pad(grey[:, 2:] - grey[:, :-2], ((0, 0), (1, 1), (0, 0)))
    lighter, darker = ((sign * steps >= _LEAST_STEP).mean(axis=0) for sign in (1, -1))
    is_lasting = np.maximum(lighter, darker) >= _LASTING
    rows = (np.arange(_SIDE_PX) + 1) / _SIDE_PX
    street = (horizon - 2 * _LEAST_ROAD < rows) & (rows < horizon + _LEAST_ROAD)
    if is_lasting[street].sum() >= _MOST_STILL * (lighter + darker)[street].sum():
        return None
    ahead = is_lasting[:, _SIDE_PX // 6 : -_SIDE_PX // 6] & (rows > horizon + _LEAST_ROAD)[:, None]
    for end in np.flatnonzero(rows > horizon + _LEAST_ROAD):
        if (
            ahead[(rows <= rows[end]) & (rows > rows[end] - _ARCH)].any(axis=0).mean()
            >= _LEAST_ACROSS
        ):
            return round(float(rows[end]), 2)
    return 1.0
