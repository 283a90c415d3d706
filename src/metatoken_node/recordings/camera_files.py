"""Camera calibrations as text: ROS `camera_info` YAML, and KITTI's."""

from pathlib import Path

from pydantic import BaseModel, PositiveInt

from metatoken_node.camera.lens import Lens
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.system.documents import read_lines, read_yaml
from metatoken_node.types import Box


class _Matrix(BaseModel):
    data: tuple[float, ...]


class _CameraInfo(BaseModel):
    image_width: PositiveInt
    image_height: PositiveInt
    distortion_model: str = "plumb_bob"
    distortion_coefficients: _Matrix
    camera_matrix: _Matrix
    rectification_matrix: _Matrix
    projection_matrix: _Matrix


def read_camera_info(path: Path) -> Lens:
    """As `camera_calibration` and `camera_info_manager` write it."""
    info = read_yaml(_CameraInfo, path)
    matrices = info.camera_matrix.data, info.rectification_matrix.data, info.projection_matrix.data
    if (sizes := tuple(map(len, matrices))) != (9, 9, 12):
        raise MetaTokenError(
            f"{path}: the camera, rectification and projection matrices hold {sizes} numbers, "
            "not (9, 9, 12)"
        )
    window = Box(0, 0, info.image_width, info.image_height)
    with naming(path):
        return Lens(
            window, info.distortion_model.lower(), info.distortion_coefficients.data, *matrices
        )


def camera_info_document(lens: Lens, width_px: int, height_px: int) -> dict[str, object]:
    """What `read_camera_info` reads, for images of this size."""
    lens = lens.for_images(width_px, height_px)
    matrices = {
        "distortion_coefficients": (1, lens.distortion),
        "camera_matrix": (3, lens.intrinsics),
        "rectification_matrix": (3, lens.rectification),
        "projection_matrix": (3, lens.projection),
    }
    width_px, height_px = map(round, lens.size)
    return {"image_width": width_px, "image_height": height_px, "distortion_model": lens.model} | {
        name: {"rows": rows, "cols": len(data) // rows, "data": list(data)}
        for name, (rows, data) in matrices.items()
    }


def read_kitti_calibration(path: Path, camera: int = 2) -> Lens:
    """The file gives no image size, so the lens takes that of whatever image it is used with."""
    for number, line in read_lines(path):
        key, *values = line.replace(":", " ").split() or [""]
        if key.upper() in (f"P{camera}", f"P_RECT_0{camera}"):
            try:
                fx, _, cx, _, _, fy, cy, _, _, _, _, _ = map(float, values)
            except ValueError:
                raise MetaTokenError(f"{path}: line {number}: {key} is not 12 numbers") from None
            with naming(path):
                return Lens.pinhole(None, fx, fy, cx, cy)
    raise MetaTokenError(f"{path}: has no line P{camera}, so is not a KITTI calibration")
