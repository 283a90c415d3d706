"""One frame of a run, as every output sees it, and what makes an output."""

from dataclasses import dataclass
from typing import Protocol

from metatoken_node.camera.labels import Label
from metatoken_node.camera.view import View
from metatoken_node.recordings import Frame
from metatoken_node.types import FrameResult, Observation, Pixels


@dataclass(frozen=True)
class Step:
    number: int
    """In the recording, from 0."""
    stamp_ns: int
    observation: Observation
    labels: tuple[Label, ...] | None = None
    problem: str | None = None
    """Why the frame, or a source, could not be used."""
    frame: Frame | None = None
    view: View | None = None
    """Neither is there when saved observations are judged again."""

    @property
    def image(self) -> Pixels | None:
        """As the camera gave it."""
        return self.view.recorded_image if self.view else None


class Sink(Protocol):
    def write(self, step: Step, result: FrameResult) -> None: ...

    def close(self) -> None: ...
