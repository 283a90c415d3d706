"""Where a pedestrian and the vehicle can physically get to."""

import numpy as np

from metatoken_node.camera.ranging import ADULT_M
from metatoken_node.types import Flags, Motion, Numbers, Pedestrian, Position

TIGHTEST_TURN_RPS = 0.6
_RUNNING_MPS = 4.0
# How far off a box may place someone: along the line of sight, and across it.
_RANGE_ERROR, _SIDE_ERROR_M = 0.35, 0.6


def can_reach(before: Numbers, after: Numbers, seconds: Numbers, motion: Motion) -> Flags:
    """Whether a runner, seen from the moving vehicle, could be at `after` so soon.

    Both are `Position`s as (..., 2), and broadcast.
    """
    start, end = (each[..., 0] + 1j * each[..., 1] for each in (before, after))
    nearest_m = np.minimum(abs(start), abs(end))
    turn_rad = abs(np.angle(end * start.conjugate())) - abs(motion.yaw_rate_rps) * seconds
    across_m = 2 * nearest_m * np.sin(np.maximum(turn_rad, 0) / 2) - _SIDE_ERROR_M
    along_m = abs(abs(end) - abs(start)) - _RANGE_ERROR * nearest_m
    reach_m = (abs(motion.speed_mps) + _RUNNING_MPS) * seconds
    return np.asarray(np.hypot(np.maximum(across_m, 0), np.maximum(along_m, 0)) <= reach_m)


def place(person: Pedestrian, width_px: int) -> Position:
    """Without a calibration: an adult, through a lens whose focal length is the frame's width."""
    box = person.box
    metres_a_pixel = ADULT_M / max(box.height, 1)
    left_px = width_px / 2 - box.left - box.width / 2
    return person.position or Position(width_px * metres_a_pixel, left_px * metres_a_pixel)
