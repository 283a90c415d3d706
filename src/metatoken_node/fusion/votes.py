"""The last two frames' votes, and the two checks that read them.

THV-2 and the physical-plausibility check are from section IV-C of the second paper that the README
credits. A vote is the meta-model's decision before any filter.
"""

from collections import deque
from collections.abc import Sequence, Set

from metatoken_node.camera.regions import adjoin
from metatoken_node.types import Region

_FRESH_NS = 250_000_000


class Votes:
    def __init__(self, lifetime_ns: int) -> None:
        self._lifetime_ns = lifetime_ns
        self._frames: deque[tuple[int, Set[str]]] = deque(maxlen=3)

    def expire(self, stamp_ns: int) -> None:
        """Forget votes that are too old, and all of them if time has not moved forward."""
        if self._frames and stamp_ns <= self._frames[-1][0]:
            self.forget()
        while self._frames and stamp_ns - self._frames[0][0] > self._lifetime_ns:
            self._frames.popleft()

    def forget(self) -> None:
        self._frames.clear()

    def retract(self) -> None:
        """Take back the last frame's votes."""
        if self._frames:
            self._frames.pop()

    def record(self, stamp_ns: int, yes: Set[str]) -> None:
        self._frames.append((stamp_ns, yes))

    def hold(self, region: Region) -> bool:
        """THV-2: both previous votes of this region were yes."""
        return sum(region.name in yes for yes in self._last_two()) == 2

    def are_fresh(self, stamp_ns: int) -> bool:
        """Whether the last vote is too recent for anyone to have left since."""
        return bool(self._frames) and stamp_ns - self._frames[-1][0] <= _FRESH_NS

    def confirm(self, region: Region, regions: Sequence[Region]) -> bool:
        """Plausibility: this region or a neighbour voted yes in either previous frame."""
        nearby = {other.name for other in regions if adjoin(region, other)}
        return any(nearby & yes for yes in self._last_two())

    def _last_two(self) -> list[Set[str]]:
        return [yes for _, yes in self._frames][-2:]
