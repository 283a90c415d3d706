"""The messages of other detectors, on the wire.

Nesting adds no bytes, so each form is spelt flat, with what we do not read as plain arrays.
"""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from rosbags.typesys.store import Typestore

from metatoken_node.messages.bag_types import flat_types
from metatoken_node.messages.reading import to_ns
from metatoken_node.types import Box, FrameResult, Pedestrian, PrimaryBoxes, Reason, State

AUTOWARE = "tier4_perception_msgs/msg/DetectedObjectsWithFeature"
SAME_STAMP_NS = 1_000_000
"""A stamp that has been through a float, or cut to milliseconds, is still its frame's."""
MOST_BOXES, _LONGEST_NAME = 300, 40
_HEADER = "builtin_interfaces/Time stamp, string frame_id"
_OLD_HEADER = f"uint32 seq, {_HEADER}"
_CENTRED = "float64 x, float64 y, float64 theta, float64 width, float64 height"
_PIXELS = "uint32[2] size, string encoding, uint8 is_bigendian, uint32 step, uint8[] data"
_FIELDS = {
    "Scored": "string name, float64 score, float64[43] pose",
    "Numbered": "int64 name, float64 score, float64[43] pose",
    "Image": f"{_HEADER}, {_PIXELS}",
    "OldImage": f"{_OLD_HEADER}, {_PIXELS}",
    # vision_msgs 3 and 4; 2, of Foxy; and that of ROS 1.
    "Vision": f"{_HEADER}, Scored[] results, {_CENTRED}, string id",
    "Foxy": f"{_HEADER}, Scored[] results, {_CENTRED}, Image image, bool is_tracking, string id",
    "Noetic": f"{_OLD_HEADER}, Numbered[] results, {_CENTRED}, OldImage image",
    "Point": "float64 x, float64 y",
    "Joint": "int32 id, float64[3] values",
    "Joint3": "int32 id, float64[4] values",
    "Yolo": f"int32 number, string name, float64 score, string id, {_CENTRED}, float64[10] box3, "
    "string box_frame, int32[2] size, Point[] mask, Joint[] joints, Joint3[] joints3, string frame",
    "Label": "uint8 label, float32 probability",
    "Roi": "float32 existence, Label[] labels, float64[43] pose, uint8[2] pose_flags, "
    "float64[42] twist, uint8[3] flags, geometry_msgs/Point32[] footprint, float64[3] size, "
    "sensor_msgs/PointCloud2 cluster, sensor_msgs/RegionOfInterest roi",
}
_FORMS = {
    "vision_msgs/msg/Detection2DArray": ("Vision", "Foxy", "Noetic"),
    "yolo_msgs/msg/DetectionArray": ("Yolo",),
    "yolov8_msgs/msg/DetectionArray": ("Yolo",),
    AUTOWARE: ("Roi",),
}
KINDS = tuple(_FORMS)
_LABELS = ("unknown", "car", "truck", "bus", "trailer", "motorcycle", "bicycle", "pedestrian")
_UNSEEN = Reason.BLIND, Reason.STALE, Reason.FAULT, Reason.REFUSED
_Row = tuple[str, Sequence[float], float]


@lru_cache(maxsize=256)
def _shared(name: str) -> str:
    """One copy of each class's name. Python 3.12 never frees what `sys.intern` is given."""
    return name


def primary_boxes(rows: Iterable[_Row]) -> PrimaryBoxes:
    """The likeliest of those that are boxes at all. A score that was left at 0 counts as 1."""
    listed = list(rows)
    boxes = np.reshape([box for _, box, _ in listed], (-1, 4)).astype(float)
    scores = np.array([score or 1 for *_, score in listed], float)
    is_box = (abs(boxes) < 1e6).all(axis=1) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    sound = np.flatnonzero(is_box & np.isfinite(scores))
    kept = sound[np.argsort(-scores[sound], kind="stable")[:MOST_BOXES]]
    names = (_shared(listed[at][0].strip().lower()[:_LONGEST_NAME]) for at in kept)
    return PrimaryBoxes(tuple(names), boxes[kept], scores[kept])


def read_primary(data: bytes, kind: str, is_ros1: bool = False) -> tuple[int, PrimaryBoxes] | None:
    """With its stamp. None if the bytes are no message of that type."""
    read = _types().deserialize_ros1 if is_ros1 else _types().deserialize_cdr
    for form in (each for each in _FORMS[kind] if is_ros1 == (each == "Noetic")):
        try:
            message: Any = read(data, f"wire/msg/{form}Array")
        except Exception:  # The generated decoders raise whatever struct, NumPy or an assert does.
            continue
        # Some nodes stamp each detection, and leave the array's own header empty.
        stamps = (getattr(each, "stamp", message.stamp) for each in (message, *message.found[:1]))
        row = {"Yolo": _yolo_row, "Roi": _autoware_row}.get(form, _vision_row)
        return next(filter(None, map(to_ns, stamps)), 0), primary_boxes(map(row, message.found))
    return None


def rois_message(result: FrameResult, frame_id: str) -> bytes | None:
    """Autoware reads all that has no box as free, so there is none unless we see everywhere."""
    people = (*result.pedestrians, *result.doubted)
    is_unseen = any(
        each.reason in _UNSEEN or (each.score and each.score.unseen) for each in result.verdicts
    )
    is_clear = all(each.state is State.CLEAR for each in result.verdicts)
    if is_unseen or not (people or is_clear):
        return None
    stamp = _make("builtin_interfaces/msg/Time", *divmod(result.stamp_ns, 10**9))
    message = _make("wire/msg/RoiArray", stamp, frame_id, list(map(_roi, people)))
    return bytes(_types().serialize_cdr(message, "wire/msg/RoiArray"))


def _roi(person: Pedestrian) -> Any:
    left, top, right, bottom = (max(round(edge), 0) for edge in person.box)
    roi = _make("sensor_msgs/msg/RegionOfInterest", left, top, bottom - top, right - left, False)
    header = _make("std_msgs/msg/Header", _make("builtin_interfaces/msg/Time", 0, 0), "")
    no_points: Any = 0, 0, [], False, 0, 0, np.zeros(0, np.uint8), False
    cluster = _make("sensor_msgs/msg/PointCloud2", header, *no_points)
    label = _make("wire/msg/Label", _LABELS.index("pedestrian"), 1.0)
    unturned = np.eye(43)[6]
    motion = unturned, np.zeros(2, np.uint8), np.zeros(42), np.zeros(3, np.uint8)
    return _make("wire/msg/Roi", person.score, [label], *motion, [], np.zeros(3), cluster, roi)


def _vision_row(found: Any) -> _Row:
    best = max(found.results, key=lambda each: each.score, default=None)
    return str(best.name) if best else "", _centred(found), best.score if best else 0


def _yolo_row(found: Any) -> _Row:
    return found.name or str(found.number), _centred(found), found.score


def _autoware_row(found: Any) -> _Row:
    """Its detectors have put their score in either field, and 0 or 1 in the other."""
    best, roi = max(found.labels, key=lambda each: each.probability, default=None), found.roi
    label, chance = (best.label, best.probability) if best else (0, 0)
    box = roi.x_offset, roi.y_offset, roi.x_offset + roi.width, roi.y_offset + roi.height
    return _LABELS[label if label < len(_LABELS) else 0], box, found.existence or chance


def _centred(found: Any) -> Box:
    across, down = found.width / 2, found.height / 2
    return Box(found.x - across, found.y - down, found.x + across, found.y + down)


def _make(kind: str, *fields: Any) -> Any:
    return _types().types[kind](*fields)


@cache
def _types() -> Typestore:
    texts = dict(_FIELDS)
    for form in {each for forms in _FORMS.values() for each in forms}:
        texts[f"{form}Array"] = f"{_OLD_HEADER if form == 'Noetic' else _HEADER}, {form}[] found"
    return flat_types({f"wire/msg/{name}": text for name, text in texts.items()})
