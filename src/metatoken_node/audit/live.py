"""A primary and our verdicts as they come, in either order and in bounded memory."""

from collections import Counter, deque
from statistics import median
from typing import NamedTuple

from metatoken_node.audit.alignment import Alignment
from metatoken_node.audit.judging import Comparison, Judge
from metatoken_node.config import CameraConfig, FilterConfig
from metatoken_node.messages.primary import SAME_STAMP_NS
from metatoken_node.types import FrameResult, Observation, PrimaryBoxes

_LASTING_NS, _SHOWN_NS = 1_000_000_000, 2_000_000_000
_MOST_ANSWERS, _MOST_FRAMES, _LATENCIES = 512, 128, 50
_GAPS_IN_A_ROW = 20


class _Ours(NamedTuple):
    observation: Observation
    result: FrameResult
    now_ns: int


class LiveAudit:
    """Each `now_ns` is of a steady clock."""

    def __init__(self, camera: CameraConfig, config: FilterConfig, now_ns: int) -> None:
        self._alignment, self._judge = Alignment(camera), Judge(config)
        self._patience_ns, self._heard_ns = round(config.deadline_s * 1e9), now_ns
        self._theirs: deque[tuple[int, PrimaryBoxes]] = deque(maxlen=_MOST_ANSWERS)
        self._ours: deque[_Ours] = deque()
        self._latencies_s: deque[float] = deque(maxlen=_LATENCIES)
        self._counts: Counter[str] = Counter()
        self._missed_from_ns: dict[int, int] = {}
        self._lasting_s, self._lasting_until_ns, self._gaps_in_a_row = 0.0, now_ns, 0

    def add_ours(self, seen: Observation, result: FrameResult, now_ns: int) -> Comparison | None:
        self._give_up(now_ns)
        self._ours.append(_Ours(seen, result, now_ns))
        for stamp_ns, boxes in reversed(self._theirs):
            if abs(stamp_ns - result.stamp_ns) <= SAME_STAMP_NS:
                return self._compare(len(self._ours) - 1, boxes, now_ns)
        return None

    def add_theirs(
        self, stamp_ns: int, boxes: PrimaryBoxes, latency_s: float, now_ns: int
    ) -> Comparison | None:
        self._theirs.append((stamp_ns, boxes))
        self._latencies_s.append(latency_s)
        self._heard_ns = now_ns
        for index, ours in enumerate(self._ours):
            if abs(stamp_ns - ours.result.stamp_ns) <= SAME_STAMP_NS:
                return self._compare(index, boxes, now_ns)
        return None

    def forget(self) -> None:
        """After time has jumped, a stamp may come again for another picture."""
        self._ours.clear()
        self._theirs.clear()
        self._missed_from_ns = {}

    def values(self) -> dict[str, object]:
        counts = {name: self._counts[name] for name in ("compared", "gaps", "missed", "ghost")}
        return {**counts, "latency_s": median(self._latencies_s or [float("nan")])}

    def warning(self, now_ns: int) -> str | None:
        """What to say of the primary, after its name."""
        self._give_up(now_ns)
        if (silent_ns := now_ns - self._heard_ns) > self._patience_ns:
            return f"has been silent for {silent_ns / 1e9:.0f} s"
        if self._gaps_in_a_row >= _GAPS_IN_A_ROW:
            return "has answered none of our recent frames; it must copy each image's header"
        misaligned = self._alignment.problem()
        if now_ns >= self._lasting_until_ns:
            return misaligned
        lasting = f"has missed a pedestrian for {self._lasting_s:.1f} s"
        return ", and ".join(filter(None, (lasting, misaligned)))

    def _give_up(self, now_ns: int) -> None:
        ours, oldest_ns = self._ours, now_ns - self._patience_ns
        while ours and (len(ours) >= _MOST_FRAMES or ours[0].now_ns < oldest_ns):
            self._pass_over()

    def _pass_over(self) -> None:
        self._ours.popleft()
        self._counts["gaps"] += 1
        self._gaps_in_a_row += 1

    def _compare(self, index: int, boxes: PrimaryBoxes, now_ns: int) -> Comparison:
        """Frames are judged in order, so those before this one stay unanswered."""
        for _ in range(index):
            self._pass_over()
        (seen, result, _), self._gaps_in_a_row = self._ours.popleft(), 0
        self._alignment.note(seen.people, boxes, seen.size)
        compared = self._judge.compare(seen, result, self._alignment.claims(boxes, seen.size))
        self._counts.update(["compared", *(each.kind for each in compared.disagreements)])
        self._note_misses(compared, now_ns)
        return compared

    def _note_misses(self, compared: Comparison, now_ns: int) -> None:
        """A miss lasts until the primary has that person, or we no longer do."""
        lacking = {person.track_id for person, is_found in compared.expected if not is_found}
        since = {key: at_ns for key, at_ns in self._missed_from_ns.items() if key in lacking}
        missed = (each for each in compared.disagreements if each.kind == "missed")
        starts_ns = [since.setdefault(each.track_id, compared.stamp_ns) for each in missed]
        self._missed_from_ns = since
        if (
            lasting_ns := compared.stamp_ns - min(starts_ns, default=compared.stamp_ns)
        ) >= _LASTING_NS:
            self._lasting_s, self._lasting_until_ns = lasting_ns / 1e9, now_ns + _SHOWN_NS
