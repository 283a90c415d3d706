"""Tell a stuck camera from a still scene, by the noise that only a live sensor has."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from metatoken_node.types import Motion, Pixels, Region

_SAMPLES = 48
# A stuck driver may cycle through its last few buffers.
_REMEMBERED_FRAMES = 8
# A video codec keeps retouching a frozen picture, but by no more than this. Motion does more.
_TOUCHED_LEVELS = 24
_LEAST_NOISY_SHARE = 0.02
# A sensor's noise sets any two frames equally far apart. A codec's touches build on each other.
_EVEN = 0.8
_STANDING_MPS, _MOVING_MPS = 0.2, 1.0
_LONGEST_KEYFRAME_GAP_NS = 10 * 10**9


def fingerprint(image: Pixels, regions: Sequence[Region]) -> Pixels:
    """Green values on a sparse grid over each region, unaveraged so that they keep their noise."""
    samples = []
    for region in regions:
        crop = image[region.box.window()]
        rows, columns = (np.linspace(0, side - 1, _SAMPLES).astype(int) for side in crop.shape[:2])
        samples.append(crop[rows[:, None], columns, 1])
    return np.ravel(samples)


class FrozenCheck:
    """A lone repeat, as frame-rate conversion leaves, is let through for `frozen_after_ns`.

    Behind a codec, a still scene and a stuck picture look the same. Odometry then decides, and
    without it the picture counts as stuck.
    """

    def __init__(self, frozen_after_ns: int) -> None:
        self._frozen_after_ns = frozen_after_ns
        self._recent: deque[tuple[Pixels, float]] = deque(maxlen=_REMEMBERED_FRAMES)
        """Each with the share of it that differed from the likest before it."""
        self._fresh_ns = self._latest_ns = 0
        self._touched_ns: int | None = None

    def update(
        self, picture: Pixels, stamp_ns: int, motion: Motion | None
    ) -> Literal["repeated", "frozen"] | None:
        """Take a frame's `fingerprint`. None means a new picture, or no picture at all."""
        if not picture.size:
            return None
        # A driver may repeat the stamp along with the picture.
        clock_runs, self._latest_ns = stamp_ns > self._latest_ns, stamp_ns
        change, speed_mps = self._change(picture), abs(motion.speed_mps) if motion else math.nan
        if change != "none":
            self._touched_ns = stamp_ns if change == "touches" else None
        is_behind_codec = (
            self._touched_ns is not None
            and 0 <= stamp_ns - self._touched_ns <= _LONGEST_KEYFRAME_GAP_NS
        )
        if (
            change == "scene"
            or (change == "noise" and not speed_mps > _MOVING_MPS)
            or (is_behind_codec and clock_runs and speed_mps < _STANDING_MPS)
        ):
            self._fresh_ns = stamp_ns
            return None
        is_brief = clock_runs and 0 <= stamp_ns - self._fresh_ns < self._frozen_after_ns
        return "repeated" if is_brief else "frozen"

    def _change(self, picture: Pixels) -> Literal["scene", "noise", "touches", "none"]:
        """What sets the picture apart from the recent ones, which it then joins."""
        shares, earlier_shares = [], []
        for earlier, its_share in self._recent:
            if earlier.shape == picture.shape:
                change = np.abs(picture.astype(np.int16) - earlier)
                if change.max() <= _TOUCHED_LEVELS:
                    shares.append(float(np.mean(change > 0)))
                    earlier_shares.append(its_share)
        least = min(shares, default=1)
        self._recent.append((picture, least))
        if not shares:
            return "scene"
        # A lone repeat says nothing of the sensor.
        if not any(one == other == 0 for one, other in pairwise(earlier_shares)):
            earlier_shares = list(filter(None, earlier_shares))
        is_even = min([least, *earlier_shares]) >= _EVEN * max(shares)
        return (
            "noise" if is_even and least >= _LEAST_NOISY_SHARE else "touches" if least else "none"
        )
