"""Messages to our values."""

import math
from dataclasses import replace
from itertools import islice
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
    RoadObject,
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
    if not any(matrices[1][:1]):
        return None
    roi = info.roi
    window = Box(0, 0, info.width, info.height)
    if roi.width and roi.height:
        window = Box(
            roi.x_offset, roi.y_offset, roi.x_offset + roi.width, roi.y_offset + roi.height
        )
    lens = Lens.read(window, info.distortion_model, *matrices)
    across, down = max(info.binning_x, 1), max(info.binning_y, 1)
    # Frames of any size fit a lens of their shape, so only binning that changes the shape counts.
    return lens if across == down else lens.stretched(window.width // across, window.height // down)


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
        regions=_read_regions(message),
        scores=tuple(map(_read_scored, message.regions)),
        fingerprint=np.array(message.fingerprint, np.uint8),
        horizon=_or_none(message.horizon),
        thresholds={
            str(entry.region.name): Thresholds(entry.clear_below, entry.yes_from, entry.strong_from)
            for entry in message.regions
        },
        size=(int(message.width), int(message.height)),
        people=_read_people(message),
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
        # Format 1 has none of these.
        settings=str(getattr(message, "settings", "")),
        box_source="boxes" if getattr(message, "box_source", "") == "boxes" else "vlm",
        objects=tuple(
            RoadObject(str(each.category), _read_box(each), each.score)
            for each in getattr(message, "objects", ())
        ),
        faults=tuple(map(str, getattr(message, "faults", ()))),
        unseen=tuple(map(Box._make, np.reshape(getattr(message, "unseen", ()), (-1, 4)).tolist())),
        answer_age_ns=int(getattr(message, "answer_age_ns", 0)),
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


def _read_regions(message: Any) -> tuple[Region, ...]:
    regions = [_read_region(entry.region) for entry in message.regions]
    corners = iter(np.reshape(getattr(message, "corners", ()), (-1, 2)).tolist())
    for at, count in enumerate(getattr(message, "corner_counts", ())[: len(regions)]):
        if outline := tuple((int(x), int(y)) for x, y in islice(corners, int(count))):
            regions[at] = replace(
                regions[at], outline=outline, upside_down=bool(message.upside_down)
            )
    return tuple(regions)


def _read_region(message: Any) -> Region:
    box = Box(*map(int, (message.left, message.top, message.right, message.bottom)))
    return Region(str(message.name), message.band, box)


def _read_box(message: Any) -> Box:
    box = Box(message.left, message.top, message.right, message.bottom)
    if not (0 <= box.width < math.inf and 0 <= box.height < math.inf and 0 <= message.score <= 1):
        raise ValueError("a box has no size or no score")
    return box


def _read_people(message: Any) -> tuple[Pedestrian, ...]:
    people = list(map(_read_pedestrian, message.people))
    ends = (np.array(getattr(message, name, ()), float) for name in ("nearest_m", "farthest_m"))
    for index, (nearest_m, farthest_m) in enumerate(zip(*ends, strict=True)):
        if index < len(people) and 0 < nearest_m <= farthest_m < math.inf:
            people[index] = people[index]._replace(range_m=(float(nearest_m), float(farthest_m)))
    return tuple(people)


def _read_pedestrian(message: Any) -> Pedestrian:
    box = _read_box(message)
    position = Position(message.ahead_m, message.left_m)
    is_placed = all(map(math.isfinite, position))
    return Pedestrian(box, message.score, message.track_id or None, position if is_placed else None)


def _read_sighting(message: Any) -> Sighting:
    if message.reason or not 0 <= message.p_present <= 1:
        return Sighting(message.thing, None, Reason(message.reason or Reason.FAULT))
    return Sighting(message.thing, message.p_present)


def _read_scored(entry: Any) -> Score | Reason:
    reason = Reason(entry.reason) if entry.reason else None
    causes = tuple(zip(entry.features, map(float, entry.contributions), strict=True))
    score = _read_score(entry)
    return replace(score, causes=causes, unseen=reason) if score else reason or Reason.FAULT


def _read_score(entry: Any) -> Score | None:
    is_scored = 0 <= entry.p_pedestrian <= 1 and entry.answer in ("yes", "no", "")
    return Score(entry.p_pedestrian, entry.answer or None) if is_scored else None


def _or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None
