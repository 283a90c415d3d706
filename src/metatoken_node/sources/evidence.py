"""What one source made of one view, and what makes a source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from metatoken_node.camera.regions import Crop
from metatoken_node.camera.view import View
from metatoken_node.runtime.providers import RUNTIME_NAMES
from metatoken_node.sources.vlm.patches import Patches
from metatoken_node.types import Box, Boxes, Floats, Numbers, Sighting, SourceName


class Reply(NamedTuple):
    """The language model's, about one quadrant."""

    features: Mapping[str, float]
    p_yes_or_no: float
    is_refusal: bool
    """Whether the likeliest reply begins with neither."""


class Objects(NamedTuple):
    """A conventional detector's, in the upright picture."""

    window: Box
    """The part that it was shown."""
    boxes: Boxes
    chances: Mapping[str, Numbers]
    """By class, the probability for each box."""


@dataclass(frozen=True)
class Evidence:
    """Plain values with no pixels, so that it can come late, and from another process."""

    source: SourceName
    camera: str
    stamp_ns: int
    crop: Crop
    fault: str | None = None
    """Why there is nothing else."""
    objects: Objects | None = None
    hiding_places: Boxes | None = None
    """Where the picture is so spoilt that someone could stand unseen, if the source can tell."""
    replies: tuple[Reply, ...] = ()
    patches: Patches | None = None
    sightings: tuple[Sighting, ...] = ()
    gist: Floats | None = None
    """The image tokens pooled: alike for frames that look alike to the language model."""

    @classmethod
    def on(cls, view: View, source: SourceName, fault: str | None = None) -> "Evidence":
        return cls(source, view.camera, view.stamp_ns, view.crop, fault)


class Hardware(NamedTuple):
    """What a source runs on."""

    provider: str
    precision: str
    offloaded_layers: int = 0
    batch: int = 1
    """How many cameras share a pass."""


def on_the_cpu(hardware: Mapping[SourceName, Hardware]) -> list[str]:
    """The parts that no GPU runs."""
    parts = [
        "encoder" if name == "vlm" else name
        for name, each in hardware.items()
        if each.provider == RUNTIME_NAMES["cpu"]
    ]
    return parts + ["decoder"] * ("vlm" in hardware and not hardware["vlm"].offloaded_layers)


class Source(Protocol):
    name: SourceName
    hardware: Hardware

    def observe(self, views: Sequence[View]) -> list[Evidence]:
        """The views are of different cameras, and there may be none.

        A source in another process gives whatever it has finished since the last call.
        """
