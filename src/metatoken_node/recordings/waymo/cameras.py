"""What both versions of the dataset share: camera names, calibrations and boxes."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from metatoken_node.camera.labels import Label
from metatoken_node.camera.lens import Lens
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.recordings.frames import Description
from metatoken_node.system.documents import validated
from metatoken_node.types import Box

_NAMES = "FRONT FRONT_LEFT FRONT_RIGHT SIDE_LEFT SIDE_RIGHT REAR_LEFT REAR REAR_RIGHT"
_CAMERAS = {str(number): name for number, name in enumerate(_NAMES.split(), 1)}
_CATEGORIES = {"2": "pedestrian", "4": "cyclist"}


def camera_name(key: object) -> str:
    """Files and users give a camera by number or by name."""
    return _CAMERAS.get(str(key), str(key).strip("/ ").upper())


def choose_camera(path: Path, wanted: str | None, present: Collection[str]) -> str:
    if not present:
        raise MetaTokenError(f"{path}: holds no camera images")
    name = camera_name(wanted or (min(present) if len(present) == 1 else "FRONT"))
    if name not in present:
        raise MetaTokenError(
            f"{path}: has no camera {name}; choose one with --topic: {', '.join(sorted(present))}"
        )
    return name


@dataclass(frozen=True)
class Calibration:
    lens: Lens
    pitch_deg: float
    height_m: float

    @classmethod
    def of(
        cls, path: Path, size: Sequence[int], intrinsic: Sequence[float], extrinsic: Sequence[float]
    ) -> "Calibration":
        """`extrinsic` is 4x4, from a camera that looks along x to a vehicle on the road."""
        if (len(intrinsic), len(extrinsic)) != (9, 16):
            raise MetaTokenError(f"{path}: the camera's calibration is incomplete")
        fx, fy, cx, cy, *distortion = intrinsic
        with naming(path):
            lens = Lens.pinhole(Box(0, 0, *size), fx, fy, cx, cy, distortion)
        pitch = math.atan2(-extrinsic[8], math.hypot(extrinsic[0], extrinsic[4]))
        return cls(lens, math.degrees(pitch), extrinsic[11])


def describe(path: Path, segment: str, calibration: Calibration | None) -> Description:
    stated: dict[str, object] = {"drive": segment or None, "dataset": "waymo"}
    if calibration:
        stated |= {"pitch_deg": calibration.pitch_deg, "height_m": calibration.height_m or None}
    return validated(Description, stated, path)


def box_label(
    kind: object, x: float, y: float, wide: float, tall: float, track: str
) -> Label | None:
    box = Box(x - wide / 2, y - tall / 2, x + wide / 2, y + tall / 2)
    category = _CATEGORIES.get(str(kind), str(kind).removeprefix("TYPE_"))
    return Label.named(category, box, track or None) if math.isfinite(box.area) else None
