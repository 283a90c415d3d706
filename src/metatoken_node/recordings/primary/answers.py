"""What both readers give."""

from dataclasses import dataclass, field
from pathlib import Path

from metatoken_node.types import PrimaryBoxes


@dataclass(frozen=True)
class Answers:
    title: str
    boxes: dict[int, PrimaryBoxes]
    """By frame number. A frame that is not here is a gap."""
    latencies_s: dict[int, float] = field(default_factory=dict)
    """Likewise: how long after the image the answer was recorded."""
    notices: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
