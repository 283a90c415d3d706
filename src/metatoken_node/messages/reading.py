"""Messages to our values."""

import math
from typing import Any

import numpy as np

from metatoken_node.camera.labels import Label
from metatoken_node.camera.lens import Lens
from metatoken_node.messages.building import STATE_CODES
from metatoken_node.types import (
    Box,
    FrameResult,
    HeatMap,
    Motion,
    Mounting,
    Observation,
    Pedestrian,
    Position,
    Reason,
    Region,
    Score,
    Sighting,
    Thresholds,
    Verdict,
)

_ODOMETRY_LIFETIME_NS = 1_000_000_000


def to_ns(stamp: Any) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)


def read_lens(info: Any) -> Lens | None:
    """None from a driver that has no calibration, which it shows by a focal length of 0."""
    names = "dkrp" if hasattr(info, "k") else "DKRP"  # ROS 1 spells them in capitals.
    matrices = [tuple(map(float, getattr(info, name))) for name in names]
    if matrices[1][0] == 0:
        return None
    roi = info.roi
    window = Box(0, 0, info.width, info.height)
    if roi.width and roi.height:
        window = Box(
            roi.x_offset, roi.y_offset, roi.x_offset + roi.width, roi.y_offset + roi.height
        )
    return Lens(window, info.distortion_model.lower(), *matrices)


class RecentOdometry:
    """The vehicle's motion, for as long as `nav_msgs/Odometry` keeps coming."""

    def __init__(self) -> None:
        self._last: Any = None

    def take(self, message: Any) -> None:
        self._last = message

    def at(self, stamp_ns: int) -> Motion | None:
        last = self._last
        if last is None or abs(stamp_ns - to_ns(last.header.stamp)) > _ODOMETRY_LIFETIME_NS:
            return None
        twist = last.twist.twist
        return Motion.checked(math.hypot(twist.linear.x, twist.linear.y), twist.angular.z)


def read_observation(message: Any) -> Observation:
    """Raises ValueError for a message that no detector of ours sends."""
    if not message.regions:
        raise ValueError("it has no regions")
    mounting = Mounting(message.pitch_rad, message.height_m, bool(message.upside_down))
    return Observation(
        regions=tuple(_read_region(entry.region) for entry in message.regions),
        scores=tuple(map(_read_scored, message.regions)),
        fingerprint=np.array(message.fingerprint, np.uint8),
        horizon=_or_none(message.horizon),
        thresholds={
            entry.region.band: Thresholds(entry.clear_below, entry.yes_from, entry.strong_from)
            for entry in message.regions
        },
        size=(int(message.width), int(message.height)),
        people=tuple(map(_read_pedestrian, message.people)),
        heat=tuple(
            HeatMap(
                _read_region(each.region), np.array(each.levels, np.uint8).reshape(-1, each.columns)
            )
            for each in message.heat
        ),
        motion=Motion.checked(message.speed_mps, message.yaw_rate_rps),
        mounting=mounting if math.isfinite(message.pitch_rad + message.height_m) else None,
        upside_down=mounting.upside_down,
        sightings=tuple(map(_read_sighting, message.sightings)),
        settings=str(getattr(message, "settings", "")),
    )


def read_verdicts(message: Any) -> FrameResult:
    states = {code: state for state, code in STATE_CODES.items()}
    verdicts = (
        Verdict(
            _read_region(entry.region),
            states[entry.state],
            Reason(entry.reason) if entry.reason else None,
            _read_score(entry),
            entry.changed_by or None,
        )
        for entry in message.regions
    )
    return FrameResult(
        to_ns(message.header.stamp),
        tuple(verdicts),
        _or_none(message.horizon),
        tuple(map(_read_pedestrian, message.pedestrians)),
        sightings=tuple(map(_read_sighting, message.sightings)),
    )


def read_labels(message: Any) -> tuple[Label, ...]:
    labels = []
    for each in message.detections:
        centre, half_width, half_height = (
            each.bbox.center.position,
            each.bbox.size_x / 2,
            each.bbox.size_y / 2,
        )
        box = Box(
            centre.x - half_width,
            centre.y - half_height,
            centre.x + half_width,
            centre.y + half_height,
        )
        if each.results and math.isfinite(box.area):
            labels.append(Label.named(each.results[0].hypothesis.class_id, box, each.id or None))
    return tuple(filter(None, labels))


def _read_region(message: Any) -> Region:
    box = Box(*map(int, (message.left, message.top, message.right, message.bottom)))
    return Region(str(message.name), message.band, box)


def _read_pedestrian(message: Any) -> Pedestrian:
    box = Box(message.left, message.top, message.right, message.bottom)
    if not (0 <= box.width < math.inf and 0 <= box.height < math.inf and 0 <= message.score <= 1):
        raise ValueError("a pedestrian has no box or no score")
    position = Position(message.ahead_m, message.left_m)
    is_placed = all(map(math.isfinite, position))
    return Pedestrian(box, message.score, message.track_id or None, position if is_placed else None)


def _read_sighting(message: Any) -> Sighting:
    if message.reason or not 0 <= message.p_present <= 1:
        return Sighting(message.thing, None, Reason(message.reason or Reason.FAULT))
    return Sighting(message.thing, message.p_present)


def _read_scored(entry: Any) -> Score | Reason:
    if entry.reason:
        return Reason(entry.reason)
    causes = tuple(zip(entry.features, map(float, entry.contributions), strict=True))
    return _read_score(entry, causes) or Reason.FAULT


def _read_score(entry: Any, causes: tuple[tuple[str, float], ...] = ()) -> Score | None:
    is_scored = 0 <= entry.p_pedestrian <= 1 and entry.answer in ("yes", "no")
    return Score(entry.p_pedestrian, entry.answer, causes) if is_scored else None


def _or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None
