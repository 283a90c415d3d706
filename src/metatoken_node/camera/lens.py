"""A calibrated camera, and where its mounting puts the horizon."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from metatoken_node.camera.regions import Framing
from metatoken_node.config import LOWEST_HORIZON, CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.types import Box, Mounting

_COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_MODELS = {
    r"none|radtan|radial_tangential|(inverse_|modified_)?brown_conrady": "plumb_bob",
    r"equi|fisheye|kannala_brandt4?": "equidistant",
}
_WIDEST_PINHOLE_DEG = 120
_UNTURNED = (1, 0, 0, 0, 1, 0, 0, 0, 1)
_EARTH_RADIUS_M = 6.371e6


@dataclass(frozen=True)
class Lens:
    """The contents of a `sensor_msgs/CameraInfo`. Matrices are flat, row by row."""

    window: Box | None
    """The part of the calibrated sensor that the images show, at whatever resolution.

    None if the calibration does not say, and so holds for images as they come.
    """
    model: str
    distortion: tuple[float, ...]
    intrinsics: tuple[float, ...]
    rectification: tuple[float, ...]
    projection: tuple[float, ...]
    is_relative: bool = False
    """Its unit is the image's width, from the image's centre, so that it fits any image."""

    def __post_init__(self) -> None:
        numbers = (*self.distortion, *self.intrinsics, *self.rectification, *self.projection)
        if not all(map(math.isfinite, numbers)):
            raise MetaTokenError("the camera calibration holds a number that is not finite")
        sides = (self.window.width, self.window.height) if self.window else ()
        if min(self.intrinsics[0], self.intrinsics[4], *sides) <= 0:
            raise MetaTokenError("the camera calibration has no focal length or no image size")

    @classmethod
    def read(
        cls,
        window: Box | None,
        model: str,
        distortion: Sequence[float],
        intrinsics: Sequence[float],
        rectification: Sequence[float] = (),
        projection: Sequence[float] = (),
    ) -> "Lens":
        """As drivers and tools fill it in: with other names for a model, and zeros to spare."""
        name = re.sub(r"\W+", "_", model.strip().lower())
        model = next((own for forms, own in _MODELS.items() if re.fullmatch(forms, name)), name)
        if model == "equidistant" and not any(distortion[4:]):
            distortion = distortion[:4]
        elif model == "plumb_bob" and len(distortion) > 5:
            model = "rational_polynomial"
        rows = (intrinsics[at : at + 3] for at in (0, 3, 6))
        rectification = rectification if any(rectification) else _UNTURNED
        projection = projection if any(projection) else [x for row in rows for x in (*row, 0)]
        if (sizes := tuple(map(len, (intrinsics, rectification, projection)))) != (9, 9, 12):
            raise MetaTokenError(
                f"the camera, rectification and projection matrices hold {sizes} numbers, "
                "not (9, 9, 12)"
            )
        camera, turn = tuple(intrinsics), tuple(rectification)
        return cls(window, model, tuple(distortion), camera, turn, tuple(projection))

    @classmethod
    def of_view(cls, hfov_deg: float, rectified: bool) -> "Lens":
        """Centred, with square pixels. Only a fisheye is wider than 120 degrees."""
        half_rad = math.radians(hfov_deg) / 2
        is_fisheye = hfov_deg > _WIDEST_PINHOLE_DEG and not rectified
        focal = 0.5 / (half_rad if is_fisheye else math.tan(half_rad))
        lens = replace(cls.pinhole(None, focal, focal, 0, 0, (0,) * 4), is_relative=True)
        return replace(lens, model="equidistant") if is_fisheye else lens

    @classmethod
    def pinhole(
        cls,
        window: Box | None,
        fx: float,
        fy: float,
        cx: float,
        cy: float,
        distortion: Sequence[float] = (0, 0, 0, 0, 0),
    ) -> "Lens":
        intrinsics = fx, 0, cx, 0, fy, cy, 0, 0, 1
        projection = fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0
        return cls(window, "plumb_bob", tuple(distortion), intrinsics, _UNTURNED, projection)

    def for_images(self, width_px: int, height_px: int) -> "Lens":
        """The same lens, in the pixels of images of this size. One that does not fit is kept."""
        window, half = self.window or Box(0, 0, width_px, height_px), height_px / width_px / 2
        window = Box(-0.5, -half, 0.5, half) if self.is_relative else window
        if not math.isclose(width_px / height_px, window.width / window.height, rel_tol=0.02):
            return self
        return replace(self, window=window, is_relative=False).stretched(width_px, height_px)

    def stretched(self, width_px: float, height_px: float) -> "Lens":
        """In the pixels of images of this size that show its window."""
        whole = Box(0, 0, width_px, height_px)
        window = self.window or whole
        x, y = width_px / window.width, height_px / window.height
        to_image = np.array([[x, 0, -x * window.left], [0, y, -y * window.top], [0, 0, 1]])
        intrinsics, projection = (
            tuple((to_image @ np.reshape(matrix, (3, -1))).ravel().tolist())
            for matrix in (self.intrinsics, self.projection)
        )
        return replace(self, window=whole, intrinsics=intrinsics, projection=projection)

    @property
    def size(self) -> tuple[float, float]:
        """Known once `for_images` has been called."""
        return (self.window.width, self.window.height) if self.window else (0, 0)

    def project(self, rays: NDArray[np.float64], rectified: bool) -> NDArray[np.float64]:
        """Rays (n, 3) in the optical frame -> (n, 2) as fractions of the image's size.

        Only for a lens from `for_images`.
        """
        matrix, coefficients, turn = self._optics(rectified)
        project = cv2.fisheye.projectPoints if self._is_fisheye(rectified) else cv2.projectPoints
        unmoved = np.zeros(3)
        pixels, _ = project((rays @ turn.T)[:, None], unmoved, unmoved, matrix, coefficients)
        return np.asarray(pixels.reshape(-1, 2) / self.size)

    def rays(self, pixels: NDArray[np.float64], rectified: bool) -> NDArray[np.float64]:
        """Pixels (n, 2) -> rays (n, 3) in the optical frame."""
        matrix, coefficients, turn = self._optics(rectified)
        undistort = (
            cv2.fisheye.undistortPoints if self._is_fisheye(rectified) else cv2.undistortPoints
        )
        flat = undistort(pixels.astype(float)[:, None], matrix, coefficients).reshape(-1, 2)
        return np.asarray(np.c_[flat, np.ones(len(flat))] @ turn)

    def _is_fisheye(self, rectified: bool) -> bool:
        return self.model == "equidistant" and not rectified

    def _optics(self, rectified: bool) -> tuple[NDArray[np.float64], ...]:
        """The camera matrix, the distortion, and the rotation from the optical frame."""
        if rectified:
            matrix = np.array(self.projection, float).reshape(3, 4)[:, :3].copy()
            return matrix, np.zeros(4), np.array(self.rectification, float).reshape(3, 3)
        coefficients = np.array(self.distortion, float)
        if not coefficients.any():
            coefficients = np.zeros(4)
        elif len(coefficients) not in _COEFFICIENTS.get(self.model, ()):
            raise MetaTokenError(
                f"distortion model {self.model!r} with {len(coefficients)} coefficients is not "
                f"supported; use {', '.join(_COEFFICIENTS)} or a rectified topic"
            )
        return np.array(self.intrinsics, float).reshape(3, 3), coefficients, np.eye(3)


@lru_cache(maxsize=64)
def frame_camera(camera: CameraConfig, lens: Lens | None, width_px: int, height_px: int) -> Framing:
    """The configured horizon, or else the one that lens and pitch give, or else none."""
    rows = None
    if camera.horizon is not None:
        rows = camera.horizon, camera.horizon
    elif lens and camera.pitch_deg is not None:
        lens = lens.for_images(width_px, height_px)
        if lens.size != (width_px, height_px):
            raise MetaTokenError(
                f"the image is {width_px}x{height_px}, but the camera was calibrated at "
                f"{lens.size[0]:g}x{lens.size[1]:g}"
            )
        curve = horizon_curve(camera, lens)[:, 1]
        if not (curve.size and curve.min() > -0.1 and curve.max() <= LOWEST_HORIZON):
            raise MetaTokenError(f"pitch_deg {camera.pitch_deg} puts the horizon out of view")
        rows = float(curve.min()), float(curve.max())
    return Framing(rows, camera.bonnet, camera.upside_down)


def horizon_curve(camera: CameraConfig, lens: Lens) -> NDArray[np.float64]:
    dip = math.sqrt(2 * (camera.height_m or 0) / _EARTH_RADIUS_M)
    return ground_curve(camera, lens, dip)


def ground_curve(camera: CameraConfig, lens: Lens, dip_rad: float) -> NDArray[np.float64]:
    """All that lies `dip_rad` below level: (n, 2), as fractions of the upright picture."""
    axes = Mounting(math.radians(camera.pitch_deg or 0), 0, camera.upside_down).axes()
    sides = []
    for sign in (-1, 1):
        azimuth = sign * np.radians(np.arange(0, 85, 0.25))
        level = np.column_stack(
            np.broadcast_arrays(np.cos(azimuth), -np.sin(azimuth), -math.tan(dip_rad))
        )
        points = lens.project(level @ axes.T, camera.rectified)
        points = 1 - points if camera.upside_down else points
        # Past the field of view a distortion polynomial may turn round and re-enter the image.
        moves_out = np.append(True, sign * np.diff(points[:, 0]) > 0)
        in_view = (np.abs(points[:, 0] - 0.5) <= 0.5)[np.logical_and.accumulate(moves_out)]
        sides.append(points[: len(in_view)][in_view][::sign])
    return np.concatenate(sides)
