"""The horizon that a running camera sees, against the one that it was given."""

from collections import deque

from metatoken_node.survey.horizon import Estimate, estimated, standing
from metatoken_node.types import PERSON, Box, Numbers, Observation, RoadObject

_FRAMES, _FRAMES_A_FIT, _APART_NS = 120, 10, 10**9
_MOST_DRIFT = 0.05


class Drift:
    """From the last 120 frames, a second or more apart, that showed a person or a car."""

    def __init__(self) -> None:
        self._frames: deque[Numbers] = deque(maxlen=_FRAMES)
        self._last_ns, self._count = -_APART_NS, 0
        self._given: float | None = None
        self.seen: Estimate | None = None

    def note(self, observation: Observation, stamp_ns: int) -> None:
        if observation.box_source != "boxes" or 0 <= stamp_ns - self._last_ns < _APART_NS:
            return
        size, people = observation.size, observation.people
        found = [*observation.objects, *(RoadObject(PERSON, *each[:2]) for each in people)]
        if observation.upside_down:
            found = [each._replace(box=each.box.turned(*size)) for each in found]
        if len(boxes := standing(found, Box(0, 0, *size), size)):
            self._frames.append(boxes)
            self._last_ns, self._count, self._given = stamp_ns, self._count + 1, observation.horizon
            if not self._count % _FRAMES_A_FIT:
                fresh = estimated(self._frames)
                self.seen = fresh if fresh and fresh.is_sure else self.seen

    @property
    def warning(self) -> str | None:
        seen, given = self.seen, self._given
        if not (seen and given and abs(seen.horizon - given) > _MOST_DRIFT):
            return None
        return (
            f"the horizon seems to be at {seen.horizon:.2f}, not {given:.2f}; "
            "unless this is a long hill, check the camera's mount"
        )
