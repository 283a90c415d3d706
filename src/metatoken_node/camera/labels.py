"""Labelled boxes, and what they say of a region."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from metatoken_node.camera.shapes import holds, touches
from metatoken_node.types import Box, Region

SMALLEST_HEIGHT = 0.05
"""Of the frame's height. Smaller pedestrians are neither required nor false alarms."""
NEAR_HEIGHT = 0.2
"""Of the frame's height. The region under a taller pedestrian's feet must never be clear."""

PEDESTRIANS = frozenset({"pedestrian", "pedestrians", "person", "persons", "human", "humans"})
_CYCLISTS = {"cyclist", "bicyclist"}
# Not single pedestrians: finding someone there is no false alarm, nor finding nobody a miss.
_UNSCORED = {"motorcyclist", "rider", "people", "person_sitting", "dontcare", "ignore"}


@dataclass(frozen=True)
class Label:
    box: Box
    is_pedestrian: bool
    """False for a crowd, a cyclist, or any other area that is not scored."""
    is_cyclist: bool = False
    track_id: str | None = None
    distance_m: float | None = field(default=None, compare=False)
    """Level, from the camera, where the labels have it."""

    @classmethod
    def named(cls, category: str, box: Box, track_id: object = None) -> "Label | None":
        """None for a category that is background, such as a car."""
        name = category.strip().lower()
        if name not in PEDESTRIANS | _CYCLISTS | _UNSCORED:
            return None
        track = None if track_id is None else str(track_id)
        return cls(box, name in PEDESTRIANS, name in _CYCLISTS, track)

    @property
    def category(self) -> str:
        return "pedestrian" if self.is_pedestrian else "cyclist" if self.is_cyclist else "ignore"


def region_label(region: Region, labels: Sequence[Label], frame_height_px: int) -> bool | None:
    """True if the region holds a pedestrian, False if no box touches it, else None."""
    touching = [label for label in labels if touches(region, label.box)]
    if not touching:
        return False
    holds_one = any(
        label.is_pedestrian
        and label.box.height >= SMALLEST_HEIGHT * frame_height_px
        and holds(region, label.box)
        for label in touching
    )
    return True if holds_one else None
