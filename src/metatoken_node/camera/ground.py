"""From a pedestrian's box to where they stand, on a road that is taken to be flat."""

import math
from dataclasses import dataclass

import numpy as np

from metatoken_node.camera.labels import SMALLEST_HEIGHT, SMALLEST_SHARE
from metatoken_node.camera.lens import Lens
from metatoken_node.config import CameraConfig
from metatoken_node.types import Box, Mounting, Position

ADULT_M, CHILD_M = 1.7, 1.1
# Near the horizon a slight slope moves the feet a long way. Nobody is taller than this.
_TALLEST_M = 2.5


@dataclass(frozen=True)
class Ground:
    lens: Lens
    """In the image's pixels."""
    rectified: bool
    mounting: Mounting

    @classmethod
    def of(cls, camera: CameraConfig, lens: Lens | None, size: tuple[int, int]) -> "Ground | None":
        """None without a calibration that fits the image, a height, and a pitch or a horizon."""
        lens = lens and lens.for_images(*size)
        if not (lens and lens.size == size and camera.height_m and camera.finds_horizon(lens)):
            return None
        pitch_rad = math.radians(camera.pitch_deg or 0)
        if camera.horizon is not None:
            row = (1 - camera.horizon if camera.upside_down else camera.horizon) * size[1]
            [(_, down, ahead)] = lens.rays(np.array([[size[0] / 2, row]]), camera.rectified)
            pitch_rad = math.atan2(down if camera.upside_down else -down, ahead)
        return cls(lens, camera.rectified, Mounting(pitch_rad, camera.height_m, camera.upside_down))

    def position(self, box: Box) -> Position | None:
        """`box` is in the image's own pixels. Feet that miss the road are placed by height."""
        middle, rows = box.left + box.width / 2, (box.top, box.bottom)
        pixels = np.array(
            [(middle, row) for row in rows[:: -1 if self.mounting.upside_down else 1]]
        )
        rays = self.lens.rays(pixels, self.rectified) @ self.mounting.axes()
        head, feet = rays / np.hypot(rays[:, :1], rays[:, 1:2])
        if not head[2] > feet[2]:
            return None
        reach_m = self.mounting.height_m / -feet[2] if feet[2] < 0 else math.inf
        if reach_m * (head[2] - feet[2]) > _TALLEST_M:
            reach_m = ADULT_M / (head[2] - feet[2])
        return Position(float(reach_m * feet[0]), float(reach_m * feet[1]))

    def clear_range_m(self, person_m: float, bonnet: float) -> tuple[float, float]:
        """Straight ahead, where someone this tall fills 5% of the frame's height, with a quarter of
        them above the bonnet. `clear` speaks of nobody else."""
        size, mounting = self.lens.size, self.mounting
        rows = np.array([0.5 - SMALLEST_HEIGHT / 2, 0.5 + SMALLEST_HEIGHT / 2, bonnet])
        rows = 1 - rows if mounting.upside_down else rows
        rays = self.lens.rays(np.c_[np.full(3, 0.5), rows] * size, self.rectified) @ mounting.axes()
        upper, lower, lowest = rays[:, 2] / rays[:, 0]
        drop_m = max(mounting.height_m - person_m * (1 - SMALLEST_SHARE), 0)
        farthest_m = float(person_m / (upper - lower))
        return min(float(drop_m / max(-lowest, 1e-6)), farthest_m), farthest_m

    def clear_ranges(self, bonnet: float) -> dict[str, str]:
        return {
            name: "{:.1f} to {:.0f} m".format(*self.clear_range_m(person_m, bonnet))
            for name, person_m in (("adult", ADULT_M), ("child", CHILD_M))
        }


def why_no_distances(camera: CameraConfig, lens: Lens | None, size: tuple[int, ...]) -> str | None:
    """None if there are distances, or if the settings ask for none."""
    if not (camera.height_m or camera.calibration):
        return None
    if not lens:
        cause = "height_m is set, but the camera has no calibration"
    elif (own := lens.for_images(*size).size) != size:
        cause = "the frames are {}x{}, but the calibration is for {:g}x{:g}".format(*size, *own)
    elif not camera.height_m:
        cause = "height_m is not set"
    elif not camera.finds_horizon(lens):
        cause = "neither horizon nor pitch_deg is set"
    else:
        return None
    return f"No distances or point cloud: {cause}"
