"""What every reader gives."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from pydantic import BaseModel, ConfigDict

from metatoken_node.camera.labels import Label
from metatoken_node.camera.lens import Lens
from metatoken_node.config import CameraConfig, FrameRate, Height, Horizon, Pitch
from metatoken_node.errors import CorruptImageError, MetaTokenError
from metatoken_node.system.files import as_text
from metatoken_node.types import Motion, Pixels

LARGEST_RECORD_BYTES = 512 << 20
"""Of one message, chunk or record, unpacked. An 8K frame of 16-bit RGBA takes half of it."""

LATEST_NS = 2**31 * 10**9
"""A ROS stamp can hold no later time."""
_MOST_DAMAGE_NAMED = 20

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Frame:
    """Decoded only on demand, so that passing over a frame costs next to nothing."""

    stamp_ns: int
    read: Callable[[], Pixels]
    """Gives RGB, (height, width, 3), or raises `MetaTokenError`."""
    labels: tuple[Label, ...] | None = None
    """None if nobody has labelled the frame, which is not the same as nobody being in it."""
    stored: Callable[[], bytes] | None = None
    """Gives the image file, where the recording holds one."""
    motion: Motion | None = None
    logged_ns: int | None = None
    """When a bag's recorder got it, by its own clock."""

    @classmethod
    def lost(cls, stamp_ns: int, why: str) -> "Frame":
        def read() -> NoReturn:
            raise CorruptImageError(why)

        return cls(stamp_ns, read)

    @cached_property
    def image(self) -> Pixels | None:
        """None if the frame is corrupt."""
        try:
            return self.read()
        except CorruptImageError as error:
            _log.warning("%s", error)
            return None


class Description(BaseModel):
    """What a recording says of itself. In `sequence.yaml`, other keys are the user's notes."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    horizon: Horizon | None = None
    pitch_deg: Pitch | None = None
    height_m: Height | None = None
    rectified: bool | None = None
    fps: FrameRate | None = None
    drive: str | None = None
    """Recordings that name the same drive stay in one fold."""
    dataset: str | None = None
    model_labelled: bool | None = None
    """Whether the boxes are a detector's, which nobody has corrected."""


class Damage(list[str]):
    """What has been found cut off or unreadable so far, a line each."""

    def report(self, line: str) -> None:
        line = as_text(line)
        if line not in self and len(self) < _MOST_DAMAGE_NAMED:
            self.append(line)
            _log.warning("%s", line)


class Recording(ABC):
    """One camera's frames in time order. Each pass over it reads them afresh."""

    frame_count: int | None = None

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [path]
        """All that it reads, with any folder whose images are its frames."""
        self.description = Description()
        self.lens: Lens | None = None
        self.frame_id = "camera"
        self.may_have_labels = False
        self.why_unlabelled = "it has no labels"
        self.damage = Damage()
        self.image_ids: dict[str, int] = {}
        """Frame numbers by the ids that its COCO labels give them, if it has any."""
        self.pedestrian_category = 1
        """The id that those give pedestrians."""
        self.image_names: dict[str, int] = {}
        """Frame numbers by their files' names without the ending, if they are files."""

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...

    def skipping(self, is_wanted: Callable[[int, int], bool]) -> Iterator[Frame]:
        """The same frames, of which those before the first that is wanted need not be readable.

        `is_wanted` takes a frame's number, and the nanoseconds since the first.
        """
        return iter(self)

    @property
    def title(self) -> str:
        return as_text(self.path.resolve().name)

    def mounted(self, camera: CameraConfig) -> CameraConfig:
        """`camera`, with what the recording states wherever the user has not."""
        stated = self.description
        filled: dict[str, object] = {"height_m": camera.height_m or stated.height_m}
        if not camera.finds_horizon(self.lens):
            filled["horizon"] = stated.horizon
        if camera.pitch_deg is None and camera.horizon is None:
            filled["pitch_deg"] = stated.pitch_deg
        if stated.rectified and not camera.calibration:
            filled["rectified"] = True
        return camera.model_copy(update=filled)

    def described(self, camera: CameraConfig) -> Description:
        """The reverse of `mounted`: what a copy of this recording should say of itself."""
        mounting = camera.model_dump(include={"horizon", "pitch_deg", "height_m", "rectified"})
        drive = self.description.drive or self.title
        return self.description.model_copy(update=mounting | {"drive": drive, "fps": None})


def check_record_size(path: Path, size: int) -> None:
    if size > LARGEST_RECORD_BYTES:
        raise MetaTokenError(
            f"{path}: holds a record of {size >> 20} MB; "
            f"the limit is {LARGEST_RECORD_BYTES >> 20} MB"
        )


def cut_off(path: Path) -> str:
    return f"{path}: the recording was cut off; using the whole frames before the cut"
