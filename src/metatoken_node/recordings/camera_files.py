"""Camera calibrations as text: those of ROS, OpenCV, Kalibr and KITTI."""

import re
from pathlib import Path
from typing import Annotated, Any

import cv2
from pydantic import BaseModel, Field, PositiveInt, RootModel

from metatoken_node.camera.lens import Lens
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.system.documents import (
    LARGEST_YAML_BYTES,
    parse_yaml,
    read_bytes,
    read_lines,
    validated,
)
from metatoken_node.types import Box

# Names in OpenCV's samples and tutorials, without letter case or underscores.
_OPENCV_NAMES = {
    "camera_matrix": "cameramatrix|k|mtx|intrinsics?(matrix)?",
    "distortion_coefficients": "dist(ortion)?(coeff(icient)?s?)?|d",
    "image_width": "(image)?width",
    "image_height": "(image)?height",
    "distortion_model": "distortionmodel",
    "fisheye_model": "fisheye(model)?",
}


class _Matrix(BaseModel):
    data: tuple[float, ...]


class _OpenCv(BaseModel):
    image_width: PositiveInt | None = None
    image_height: PositiveInt | None = None
    distortion_model: str = "plumb_bob"
    distortion_coefficients: _Matrix
    camera_matrix: _Matrix
    rectification_matrix: _Matrix = _Matrix(data=())
    projection_matrix: _Matrix = _Matrix(data=())

    def lens(self) -> Lens:
        size = self.image_width, self.image_height
        matrices = self.camera_matrix, self.rectification_matrix, self.projection_matrix
        return Lens.read(
            Box(0, 0, size[0], size[1]) if size[0] and size[1] else None,
            self.distortion_model,
            self.distortion_coefficients.data,
            *(each.data for each in matrices),
        )


class _CameraInfo(_OpenCv):
    image_width: PositiveInt
    image_height: PositiveInt


class _Kalibr(BaseModel):
    camera_model: str = "pinhole"
    intrinsics: Annotated[tuple[float, ...], Field(min_length=4)]
    distortion_model: str = "none"
    distortion_coeffs: tuple[float, ...] = ()
    resolution: tuple[PositiveInt, PositiveInt]
    rostopic: str = ""

    def lens(self) -> Lens:
        if self.camera_model.lower() != "pinhole":
            raise MetaTokenError(f"the camera model {self.camera_model} is not supported")
        (fx, fy, cx, cy), window = self.intrinsics[:4], Box(0, 0, *self.resolution)
        intrinsics = fx, 0, cx, 0, fy, cy, 0, 0, 1
        return Lens.read(window, self.distortion_model, self.distortion_coeffs, intrinsics)


def read_camera_file(path: Path, topic: str | None = None) -> Lens:
    """`topic` picks one of the cameras in a file of Kalibr's."""
    file = read_bytes(path, LARGEST_YAML_BYTES)
    found: _OpenCv | _Kalibr
    if b"opencv-matrix" in file:
        found = validated(_OpenCv, _opencv_content(path, file.decode("utf-8-sig", "replace")), path)
    else:
        # Tools that are built on OpenCV put this line, which is not YAML, on files of either kind.
        content = parse_yaml(file.replace(b"%YAML:1.0", b"", 1), path)
        is_chain = isinstance(content, dict) and "cam0" in content
        found = (
            _kalibr_camera(path, content, topic)
            if is_chain
            else validated(_CameraInfo, content, path)
        )
    with naming(path):
        return found.lens()


def _opencv_content(path: Path, text: str) -> dict[str, Any]:
    content: dict[str, Any] = {}
    try:
        storage = cv2.FileStorage(text.replace("\r", ""), cv2.FILE_STORAGE_MEMORY)
        for key in storage.root().keys():  # noqa: SIM118  It is no mapping.
            node, plain = storage.getNode(key), key.lower().replace("_", "")
            for name in (own for own, forms in _OPENCV_NAMES.items() if re.fullmatch(forms, plain)):
                scalar = node.string() if node.isString() else node.real()
                content[name] = {"data": node.mat().ravel().tolist()} if node.isMap() else scalar
    except (cv2.error, SystemError, AttributeError):
        raise MetaTokenError(f"{path}: not a file that OpenCV can read") from None
    coefficients = content.get("distortion_coefficients")
    has_four = isinstance(coefficients, dict) and len(coefficients["data"]) == 4
    if has_four and content.keys().isdisjoint({"fisheye_model", "distortion_model"}):
        raise MetaTokenError(
            f"{path}: four distortion coefficients suit a fisheye or a plain lens; "
            "add fisheye_model, as 1 or 0"
        )
    is_fisheye = content.get("fisheye_model") not in (None, 0, "false")
    return content | {"distortion_model": "equidistant"} if is_fisheye else content


def _kalibr_camera(path: Path, content: dict[Any, Any], topic: str | None) -> _Kalibr:
    chain = {key: each for key, each in content.items() if re.fullmatch(r"cam\d+", str(key))}
    cameras = list(validated(RootModel[dict[str, _Kalibr]], chain, path).root.values())
    own = [
        each
        for each in cameras
        if len(cameras) == 1 or f"{topic}/".lstrip("/").startswith(f"{each.rostopic.strip('/')}/")
    ]
    if len(own) != 1:
        topics = ", ".join(each.rostopic or "none" for each in cameras)
        raise MetaTokenError(
            f"{path}: has {len(cameras)} cameras; set the camera's topic to one of {topics}"
        )
    return own[0]


def camera_info_document(lens: Lens, width_px: int, height_px: int) -> dict[str, object]:
    """What `read_camera_file` reads, for images of this size."""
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
