"""From a pedestrian's box to where they stand."""

import math
from dataclasses import dataclass

import numpy as np

from metatoken_node.camera.labels import SMALLEST_HEIGHT
from metatoken_node.camera.lens import Lens
from metatoken_node.camera.ranging import ADULT_M, CHILD_M, Outline, distance
from metatoken_node.camera.shapes import SMALLEST_SHARE
from metatoken_node.config import CameraConfig
from metatoken_node.region_config import Corridor
from metatoken_node.types import Box, Mounting, Numbers, Pedestrian, Position

_CUT_WITHIN = 0.01
_NEAREST_M, _STEPS = 0.05, 48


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

    def placed(self, person: Pedestrian, shown: Box) -> Pedestrian:
        """With a position and its range. `shown` is the part of the image that their box is from.

        Both boxes are in the image's own pixels.
        """
        box, step = person.box, -1 if self.mounting.upside_down else 1
        middle, waist = box.left + box.width / 2, box.top + box.height / 2
        ends = [(middle, box.top), (middle, box.bottom)][::step]
        pixels = np.array([*ends, (box.left, waist), (box.right, waist)])
        rays = self.lens.rays(pixels, self.rectified) @ self.mounting.axes()
        head, feet, left, right = rays / np.hypot(rays[:, :1], rays[:, 1:2])
        width = float(np.hypot(*(left - right)[:2]))
        if not (head[2] > feet[2] and width > 0):
            return person
        margin = _CUT_WITHIN * shown.height
        cuts = (box.top - shown.top < margin, shown.bottom - box.bottom < margin)[::step]
        outline = Outline(head[2], feet[2], width, cuts[0], cuts[1])
        found = distance(outline, person.score, self.mounting.height_m)
        position = Position(*(found.likeliest_m * feet[:2]).tolist())
        return person._replace(position=position, range_m=(found.nearest_m, found.farthest_m))

    def outline(self, corridor: Corridor) -> Numbers:
        """Points round it, as fractions of the upright picture. They may lie a little outside."""
        size, axes = self.lens.size, self.mounting.axes()
        steps = np.geomspace(max(corridor.start_m, _NEAREST_M), corridor.length_m + 1e-3, _STEPS)
        left, right = corridor.left_m + corridor.width_m / 2, corridor.left_m - corridor.width_m / 2
        across = np.linspace(left, right, _STEPS)
        ahead = np.r_[steps, np.full(_STEPS, steps[-1]), steps[::-1], np.full(_STEPS, steps[0])]
        aside = np.r_[np.full(_STEPS, left), across, np.full(_STEPS, right), across[::-1]]
        rays = np.c_[ahead, aside, np.full(4 * _STEPS, -self.mounting.height_m)] @ axes.T
        # Past the field of view a distortion polynomial may turn round and re-enter the image.
        rim = self.lens.rays(np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * size, self.rectified)
        widest = np.hypot(*(rim[:, :2] / rim[:, 2:]).T).max()
        rays[:, 2] = np.maximum(rays[:, 2], np.hypot(*rays[:, :2].T) / widest)
        points = self.lens.project(rays, self.rectified)
        return 1 - points if self.mounting.upside_down else points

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
    if not (camera.height_m or camera.calibration or camera.hfov_deg):
        return None
    if not lens:
        cause = "height_m is set, but the camera has no calibration or hfov_deg"
    elif (own := lens.for_images(*size).size) != size:
        cause = "the frames are {}x{}, but the calibration is for {:g}x{:g}".format(*size, *own)
    elif not camera.height_m:
        cause = "height_m is not set"
    elif not camera.finds_horizon(lens):
        cause = "neither horizon nor pitch_deg is set"
    else:
        return None
    return f"No distances or point cloud: {cause}"
