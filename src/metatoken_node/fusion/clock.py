"""A library user's stamps, which are refused if they are not nanoseconds."""

from numbers import Integral

from metatoken_node.errors import MetaTokenError

# A float that is any smaller might be in another unit.
_SURELY_NANOSECONDS = 10**17
# Seconds or milliseconds since 1970 lie here, and show themselves by their tiny steps.
_SECONDS_TO_MILLISECONDS = range(10**9, 10**13)
_SHORTEST_STEP_NS = 10_000


class CallersClock:
    def __init__(self) -> None:
        self._last_ns = 0

    def checked(self, stamp_ns: float) -> int:
        is_float = isinstance(stamp_ns, float) and _SURELY_NANOSECONDS <= stamp_ns < 2**63
        if not (is_float or isinstance(stamp_ns, Integral)):
            raise _not_nanoseconds(f"{stamp_ns!r:.40}")
        now_ns = int(stamp_ns)
        step_ns, self._last_ns = now_ns - self._last_ns, now_ns
        if now_ns in _SECONDS_TO_MILLISECONDS and 0 < step_ns < _SHORTEST_STEP_NS:
            raise _not_nanoseconds(f"{now_ns}, only {step_ns} after the last")
        return self._last_ns


def _not_nanoseconds(given: str) -> MetaTokenError:
    return MetaTokenError(
        f"stamp_ns is {given}; give whole nanoseconds, such as time.time_ns() or "
        "round(seconds * 1e9)"
    )
