"""Which frames a slower job runs on."""

# Stamps jitter, and a 1 Hz job on a 1 Hz camera must not skip every other frame.
_EARLY_SHARE = 0.1


class Pacer:
    def __init__(self, rate_hz: float) -> None:
        self._period_ns = (1 - _EARLY_SHARE) * 1e9 / rate_hz
        self._last_ns: int | None = None

    def is_due(self, stamp_ns: int) -> bool:
        """True for the first frame, after each period, and when time jumps back."""
        if self._last_ns is not None and 0 <= stamp_ns - self._last_ns < self._period_ns:
            return False
        self._last_ns = stamp_ns
        return True
