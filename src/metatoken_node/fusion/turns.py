"""Which of a camera's frames the language model looks at, beside a box source that sees all."""

from metatoken_node.sources.evidence import Evidence
from metatoken_node.types import Observation, Reason, Score

# Stamps jitter, and a 1 Hz look at a 1 Hz camera must not skip every other frame.
_DUE_FROM, _SOONEST = 0.95, 0.45
"""In periods."""


class Turns:
    """It goes by the stamps alone, so a replay can be repeated."""

    def __init__(self, rate_hz: float) -> None:
        self._period_ns = 1e9 / rate_hz
        self._look_ns: int | None = None
        self._doubtful: set[str] = set()
        self._left_doubtful: set[str] = set()

    def is_due(self, stamp_ns: int, look: Evidence | None) -> bool:
        """`look` is the last that still counts."""
        if not look or look.fault:
            return True
        # A region that the last look left in doubt would be left so by the next.
        could_settle = self._doubtful - self._left_doubtful
        wait_ns = (_SOONEST if could_settle else _DUE_FROM) * self._period_ns
        return stamp_ns - look.stamp_ns >= wait_ns

    def note(self, observation: Observation, stamp_ns: int) -> None:
        self._doubtful = set()
        for region, score in zip(observation.regions, observation.scores, strict=True):
            if isinstance(score, Score):
                bounds = observation.thresholds[region.name]
                if bounds.clear <= score.p_pedestrian < bounds.yes or score.unseen is Reason.STALE:
                    self._doubtful.add(region.name)
        if (look_ns := stamp_ns - observation.answer_age_ns) != self._look_ns:
            self._look_ns, self._left_doubtful = look_ns, self._doubtful
