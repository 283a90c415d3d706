"""Dirt stays where it is, while glare and a passing blur do not."""

import math
from collections.abc import Sequence

import numpy as np

from metatoken_node.camera.overlap import covered
from metatoken_node.types import Box

_SIDE = 32
_MEMORY_S = 5.0
# A part that is always unseen gets here in 8 s, and one that flickers in and out never does.
_LASTING = 0.8
_CELLS = (np.indices((_SIDE, _SIDE)).reshape(2, -1).T[:, [0, 1, 0, 1]] + (0, 0, 1, 1)) / _SIDE


class Dirt:
    def __init__(self) -> None:
        self._unseen_lately, self._latest_ns = np.zeros(len(_CELLS)), 0

    def update(self, unseen: Sequence[Box], size: tuple[int, int], stamp_ns: int) -> None:
        # One frame after a long gap does not speak for all of it.
        seconds = min(max(stamp_ns - self._latest_ns, 0) / 1e9, _MEMORY_S / 2)
        parts = np.reshape(unseen, (-1, 1, 4)) / np.maximum(size * 2, 1)
        is_unseen = covered(_CELLS, parts).sum(axis=0) > 0.5
        self._unseen_lately -= math.expm1(-seconds / _MEMORY_S) * (is_unseen - self._unseen_lately)
        self._latest_ns = stamp_ns

    @property
    def share(self) -> float:
        """Of the picture."""
        return float(np.mean(self._unseen_lately > _LASTING))
