"""One frame of a run, as every output sees it."""

from dataclasses import dataclass

from metatoken_node.labels import Label
from metatoken_node.types import Observation


@dataclass(frozen=True)
class Step:
    number: int
    """In the recording, from 0."""
    stamp_ns: int
    observation: Observation
    labels: tuple[Label, ...] | None = None
    problem: str | None = None
    """Why the frame could not be used."""
