"""How one person moves: their box in the picture, and their place on the road."""

from collections.abc import Sequence

import numpy as np

from metatoken_node.camera.overlap import centres, sides
from metatoken_node.fusion.trend import Trend
from metatoken_node.types import Box, Motion, Numbers, Pedestrian, Position

# A box is followed as its centre's column and row, in its own heights, and the logarithms of its
# width and height. For each: how far off a sure box is, how fast it may be changing when it is
# first seen, and how much that rate wanders in a second.
_BOX_ERROR = np.array([0.05, 0.04, 0.2, 0.08])
_BOX_RATE = np.array([3.0, 0.8, 0.6, 0.6])
_BOX_AGILITY = np.array([1.2, 0.45, 0.3, 0.3])
_FAINT_ERROR = 1.5
"""How much more a box that scores 0 is off, in a sure one's errors."""
# From frame to frame: ahead and to the left, for each metre of distance.
_PLACE_ERROR = np.array([0.05, 0.02])
_WALKING_MPS, _DRIVING_MPS = np.array([1.5, 1.5]), np.array([10.0, 3.0])
_AGILITY_MPS = np.array([1.5, 1.0])
_SURELY = 1.645
"""Deviations that leave one chance in twenty."""


def measured(people: Sequence[Pedestrian]) -> tuple[Numbers, Numbers]:
    """Each box as it is followed, and its error: both (people, 4)."""
    boxes = np.reshape([each.box for each in people], (-1, 4)).astype(float)
    values = np.hstack([centres(boxes), np.log(np.maximum(sides(boxes), 1))])
    faintness = 1 - np.reshape([each.score for each in people], (-1, 1))
    return values, _BOX_ERROR * _units(values) * (1 + _FAINT_ERROR * faintness)


def first_box(value: Numbers, error: Numbers) -> Trend:
    return Trend.first(value, error, np.zeros(4), _BOX_RATE * _units(value))


def box_after(trend: Trend, seconds: float | Numbers) -> Trend:
    return trend.after(seconds, _BOX_AGILITY * _units(trend.value))


def as_box(trend: Trend) -> Box:
    centre, half = trend.value[:2], np.exp(trend.value[2:]) / 2
    return Box(*(centre - half).tolist(), *(centre + half).tolist())


def place_given(
    trend: Trend | None, seconds: float, position: Position, motion: Motion | None
) -> Trend:
    """At first they are taken to stand still, if odometry says what that would look like."""
    place, error = np.array(position), _PLACE_ERROR * max(position.distance_m, 1)
    if trend:
        return trend.after(seconds, _AGILITY_MPS).given(place, error)
    if not motion:
        return Trend.first(place, error, np.zeros(2), _DRIVING_MPS)
    turning = motion.yaw_rate_rps * np.array([position.left_m, -position.ahead_m])
    return Trend.first(place, error, turning - (motion.speed_mps, 0), _WALKING_MPS)


def with_velocity(person: Pedestrian, trend: Trend, position: Position) -> Pedestrian:
    outward = np.array(position) / max(position.distance_m, 1e-6)
    closing_mps, error_mps = -trend.rate @ outward, np.sqrt(trend.rate_variance @ outward**2)
    is_closing = closing_mps > _SURELY * error_mps
    ahead_mps, left_mps = trend.rate.tolist()
    contact_s = float(position.distance_m / closing_mps) if is_closing else None
    return person._replace(velocity_mps=(ahead_mps, left_mps), time_to_contact_s=contact_s)


def _units(values: Numbers) -> Numbers:
    return np.where([True, True, False, False], np.exp(values[..., 3:]), 1)
