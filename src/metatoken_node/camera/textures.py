"""What a fault does to a picture, measured in each cell of a grid: light, colour and detail."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from metatoken_node.camera.mosaic import resized
from metatoken_node.types import Floats, Pixels

_Plane = NDArray[Any]
_CELL_PX = 16
_BLACK, _WHITE = 12, 250


def textures(image: Pixels, rows: int, columns: int) -> Floats:
    """(rows, columns, features): each cell's own, and those of its surroundings."""
    own = _statistics(resized(image, columns * _CELL_PX, rows * _CELL_PX))
    padded = np.pad(own, ((1, 1), (0, 0), (0, 0)), "edge")
    surroundings = (
        padded[:-2],
        padded[2:],
        cv2.blur(own, (5, 3)),
        own.mean(axis=1, keepdims=True),
        own.mean(axis=(0, 1), keepdims=True),
        own.max(axis=(0, 1), keepdims=True),
    )
    return np.dstack(np.broadcast_arrays(own, *surroundings))


def _statistics(picture: Pixels) -> Floats:
    grey, *chroma = (
        each.astype(np.float32) for each in cv2.split(cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb))
    )
    soft, softer = cv2.GaussianBlur(grey, (5, 5), 1), cv2.blur(grey, (9, 9))
    across, down, rising, falling = (_step(grey, *way) for way in ((0, 1), (1, 0), (1, -1), (1, 1)))
    fine, middling = cv2.absdiff(grey, soft), cv2.absdiff(soft, softer)
    lightest, darkest = _peak(soft), 255 - _peak(255 - soft)
    details = [
        *map(_mean, (across, down, rising, falling, fine, middling)),
        *(_mean(_step(soft, *way)) for way in ((0, 4), (4, 0))),
        *(_mean(_step(chroma[0] - chroma[1], *way)) for way in ((0, 2), (2, 0))),
        _peak(fine),
        _peak(middling),
        lightest - darkest,
        _mean(grey),
        lightest,
        darkest,
    ]
    shares = (across == 0, down == 0, grey < _BLACK, grey > _WHITE)
    colours = [_mean(each) - 128 for each in chroma]
    levels = [_mean(grey), darkest, *colours, np.hypot(*colours)]
    return np.dstack(
        [
            *(np.log(np.maximum(each, 0) + 0.1) for each in details),
            *(_mean(each.astype(np.float32)) for each in shares),
            *(each / 64 for each in levels),
        ]
    )


def _step(plane: _Plane, down: int, right: int) -> Floats:
    """How much each pixel differs from the one so far away."""
    margin, (height, width) = max(abs(down), abs(right)), plane.shape
    padded = cv2.copyMakeBorder(plane, margin, margin, margin, margin, cv2.BORDER_REFLECT_101)
    other = padded[margin + down :, margin + right :][:height, :width]
    return np.asarray(cv2.absdiff(plane, other), np.float32)


def _mean(plane: _Plane) -> Floats:
    return np.asarray(_in_cells(plane).sum(axis=1).reshape(_shape(plane)).sum(-1) / _CELL_PX**2)


def _peak(plane: _Plane) -> Floats:
    return np.asarray(_in_cells(plane).max(axis=1).reshape(_shape(plane)).max(-1))


def _in_cells(plane: _Plane) -> Floats:
    return plane.reshape(-1, _CELL_PX, plane.shape[1])


def _shape(plane: _Plane) -> tuple[int, int, int]:
    return len(plane) // _CELL_PX, -1, _CELL_PX
