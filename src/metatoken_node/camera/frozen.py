"""Tell a stuck camera from a still scene, by the noise that only a live sensor has."""

from collections import deque
from collections.abc import Sequence
from typing import Literal

import numpy as np

from metatoken_node.types import Pixels, Region

_SAMPLES = 48
# A stuck driver may cycle through its last few buffers.
_REMEMBERED_FRAMES = 8
# A video codec keeps refining a frozen picture, but only slightly and in few places.
_CHANGED_SHARE = 0.02
_CHANGED_LEVELS = 12


def fingerprint(image: Pixels, regions: Sequence[Region]) -> Pixels:
    """Green values on a sparse grid over each region, unaveraged so that they keep their noise."""
    samples = []
    for region in regions:
        crop = image[region.box.window()]
        rows, columns = (np.linspace(0, side - 1, _SAMPLES).astype(int) for side in crop.shape[:2])
        samples.append(crop[rows[:, None], columns, 1])
    return np.ravel(samples)


class FrozenCheck:
    """A lone repeat, as frame-rate conversion leaves, is let through for `frozen_after_ns`."""

    def __init__(self, frozen_after_ns: int) -> None:
        self._frozen_after_ns = frozen_after_ns
        self._recent: deque[Pixels] = deque(maxlen=_REMEMBERED_FRAMES)
        self._fresh_ns = 0
        self._latest_ns = 0

    def update(self, picture: Pixels, stamp_ns: int) -> Literal["repeated", "frozen"] | None:
        """Take a frame's `fingerprint`. None means a new picture, or no picture at all."""
        if not picture.size:
            return None
        is_new = not any(_same(picture, earlier) for earlier in self._recent)
        # A driver may repeat the stamp along with the picture.
        clock_runs, self._latest_ns = stamp_ns > self._latest_ns, stamp_ns
        self._recent.append(picture)
        if is_new:
            self._fresh_ns = stamp_ns
            return None
        is_brief = clock_runs and 0 <= stamp_ns - self._fresh_ns < self._frozen_after_ns
        return "repeated" if is_brief else "frozen"


def _same(one: Pixels, other: Pixels) -> bool:
    if one.shape != other.shape:
        return False
    change = np.abs(one.astype(np.int16) - other)
    return bool(np.mean(change > 0) < _CHANGED_SHARE and change.max() <= _CHANGED_LEVELS)
