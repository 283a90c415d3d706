"""Which frames are worth indexing: by time, and then by change."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from metatoken_node.camera.mosaic import resized
from metatoken_node.recordings import Recording, Selection
from metatoken_node.recordings.selection import Numbered
from metatoken_node.sources.pacing import Pacer

LONGEST_STEP_S = 10
# A cell of this grid is about as wide as the smallest pedestrian that counts.
_GRID, _LEAST_CHANGE = (64, 36), 12


@dataclass(frozen=True)
class Given(Selection):
    """These frames, which were chosen already."""

    chosen: Iterable[Numbered] = ()

    def frames(self, recording: Recording) -> Iterator[Numbered]:
        return iter(self.chosen)


def sampled(frames: Iterable[Numbered], rate_hz: float) -> Iterator[Numbered]:
    """At most `rate_hz`. While nothing moves, as at a red light, one in ten seconds."""
    pacer, last, last_ns = Pacer(rate_hz), None, 0
    for number, frame in frames:
        if not pacer.is_due(frame.stamp_ns) or (image := frame.image) is None:
            continue
        small = resized(image, *_GRID).astype(np.int16)
        is_recent = 0 <= frame.stamp_ns - last_ns < LONGEST_STEP_S * 10**9
        if last is None or not is_recent or abs(small - last).max() >= _LEAST_CHANGE:
            last, last_ns = small, frame.stamp_ns
            yield number, replace(frame, read=partial(np.asarray, image))
