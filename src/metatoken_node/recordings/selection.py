"""Which of a recording's frames to use."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import chain, pairwise
from typing import Protocol, TypeVar

from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.frames import Frame, Recording

Position = int | timedelta
"""A frame's number from 0, or the time since the first frame."""
Numbered = tuple[int, Frame]
_LONGEST_SWAP_NS = 500_000_000


class _Stamped(Protocol):
    @property
    def stamp_ns(self) -> int: ...


_Timed = TypeVar("_Timed", bound=_Stamped)


@dataclass(frozen=True)
class Selection:
    start: Position = 0
    end: Position | None = None
    """The first frame that is left out."""
    live_rate_hz: float | None = None

    def frames(self, recording: Recording) -> Iterator[Numbered]:
        frames = self._span(recording)
        return as_live(frames, self.live_rate_hz) if self.live_rate_hz else frames

    def count(self, recording: Recording) -> int | None:
        """How many frames there will be, if that is known beforehand."""
        start, total = self.start, recording.frame_count
        end = total if self.end is None else self.end
        if self.live_rate_hz or not (total and isinstance(start, int) and isinstance(end, int)):
            return None
        return max(min(end, total) - start, 0)

    def _span(self, recording: Recording) -> Iterator[Numbered]:
        seen, elapsed_ns, is_empty = 0, 0, True
        frames = recording.skipping(partial(_has_reached, self.start))
        for number, (elapsed_ns, frame) in enumerate(_with_elapsed(frames)):
            seen = number + 1
            if self.end is not None and _has_reached(self.end, number, elapsed_ns):
                break
            if _has_reached(self.start, number, elapsed_ns):
                is_empty = False
                yield number, frame
        else:
            if not seen:
                raise MetaTokenError(f"{recording.path}: holds no whole frame")
            if is_empty:
                raise MetaTokenError(
                    f"{recording.path}: --start is past the end; "
                    f"it has {seen} frames over {elapsed_ns / 1e9:.1f} s"
                )
        if is_empty:
            raise MetaTokenError(f"{recording.path}: no frame lies between --start and --end")


def _with_elapsed(frames: Iterable[Frame]) -> Iterator[tuple[int, Frame]]:
    """Time runs on when a clock jumps back, and one stray stamp does not move it."""
    elapsed_ns, reached_ns = 0, None
    for frame, after in pairwise(chain(frames, [None])):
        assert frame
        stamp_ns, next_ns = frame.stamp_ns, (after or frame).stamp_ns
        step_ns = 0 if reached_ns is None else stamp_ns - reached_ns
        is_jump = abs(step_ns) > _LONGEST_SWAP_NS
        is_stray = is_jump and abs(next_ns - stamp_ns + step_ns) < abs(next_ns - stamp_ns)
        if reached_ns is None or (stamp_ns and not is_stray and (step_ns > 0 or is_jump)):
            elapsed_ns, reached_ns = elapsed_ns + max(step_ns, 0), stamp_ns
        yield elapsed_ns, frame


def _has_reached(position: Position, number: int, elapsed_ns: int) -> bool:
    if isinstance(position, int):
        return number >= position
    return timedelta(microseconds=elapsed_ns / 1000) >= position


def as_live(frames: Iterable[tuple[int, _Timed]], rate_hz: float) -> Iterator[tuple[int, _Timed]]:
    """As in the detector node: whenever the model falls free, it takes the newest frame."""
    inference_ns = round(1e9 / rate_hz)
    waiting, free_ns, last_ns = None, 0, None
    for number, frame in frames:
        restarts = last_ns is None or frame.stamp_ns < last_ns
        last_ns = frame.stamp_ns
        if waiting and (restarts or frame.stamp_ns > free_ns):
            yield waiting
            free_ns += inference_ns
        waiting = number, frame
        if restarts or frame.stamp_ns >= free_ns:
            yield waiting
            waiting, free_ns = None, frame.stamp_ns + inference_ns
    if waiting:
        yield waiting
