"""Message types without ROS, from `rosbags`."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from metatoken_node.shipped import MESSAGES

OBSERVATION = "metatoken_msgs/msg/Observation"
# Recordings of earlier builds end before these lines of its definition.
_EARLIER = {f"{OBSERVATION}2": "uint32[] corner_counts", f"{OBSERVATION}1": "# Since format 2"}
# The fields of vision_msgs 4.
_VISION = {
    "Detection2DArray": "std_msgs/Header header, Detection2D[] detections",
    "Detection2D": "std_msgs/Header header, ObjectHypothesisWithPose[] results, "
    "BoundingBox2D bbox, string id",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis, "
    "geometry_msgs/PoseWithCovariance pose",
    "ObjectHypothesis": "string class_id, float64 score",
    "BoundingBox2D": "Pose2D center, float64 size_x, float64 size_y",
    "Pose2D": "Point2D position, float64 theta",
    "Point2D": "float64 x, float64 y",
}
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
_TIMED, _NOTED = "builtin_interfaces/Time timestamp", "KeyValuePair[] metadata"
_ANNOTATIONS = {
    "ImageAnnotations": f"{_TIMED}, CircleAnnotation[] circles, PointsAnnotation[] points, "
    f"TextAnnotation[] texts, {_NOTED}",
    "CircleAnnotation": f"{_TIMED}, Point2 position, float64 diameter, float64 thickness, "
    f"Color fill_color, Color outline_color, {_NOTED}",
    "PointsAnnotation": f"{_TIMED}, uint8 type, Point2[] points, Color outline_color, "
    f"Color[] outline_colors, Color fill_color, float64 thickness, {_NOTED}",
    "TextAnnotation": f"{_TIMED}, Point2 position, string text, float64 font_size, "
    f"Color text_color, Color background_color, {_NOTED}",
    "Color": "float64 r, float64 g, float64 b, float64 a",
    "Point2": "float64 x, float64 y",
    "KeyValuePair": "string key, string value",
}
_STAMPED = "builtin_interfaces/Time timestamp, string frame_id"
_CAMERAS = {
    FFMPEG_PACKET: "std_msgs/Header header, int32 width, int32 height, string encoding, "
    "uint64 pts, uint8 flags, bool is_bigendian, uint8[] data",
    "foxglove_msgs/msg/CompressedImage": f"{_STAMPED}, uint8[] data, string format",
    "foxglove_msgs/msg/CompressedVideo": f"{_STAMPED}, uint8[] data, string format",
    "foxglove_msgs/msg/RawImage": f"{_STAMPED}, uint32 width, uint32 height, string encoding, "
    "uint32 step, uint8[] data",
    "foxglove_msgs/msg/CameraCalibration": f"{_STAMPED}, uint32 width, uint32 height, "
    "string distortion_model, float64[] d, float64[9] k, float64[9] r, float64[12] p",
}


@cache
def ros2_types() -> Typestore:
    texts = _as_files(
        _CAMERAS | {f"vision_msgs/msg/{name}": text for name, text in _VISION.items()}
    )
    texts |= _as_files({f"foxglove_msgs/msg/{name}": text for name, text in _ANNOTATIONS.items()})
    for path in MESSAGES.glob("*.msg"):
        texts[f"metatoken_msgs/msg/{path.stem}"] = path.read_text(encoding="utf-8")
    texts |= {name: texts[OBSERVATION].partition(end)[0] for name, end in _EARLIER.items()}
    return _store(Stores.ROS2_HUMBLE, texts)


@cache
def _ros1_types() -> Typestore:
    return _store(Stores.ROS1_NOETIC, _as_files(_CAMERAS))


def _as_files(fields: Mapping[str, str]) -> dict[str, str]:
    return {name: text.replace(", ", "\n") for name, text in fields.items()}


def _store(release: Stores, texts: Mapping[str, str]) -> Typestore:
    store = get_typestore(release)
    parsed = (get_types_from_msg(text, name) for name, text in texts.items())
    store.register({name: fields for each in parsed for name, fields in each.items()})
    return store


def flat_types(fields: Mapping[str, str]) -> Typestore:
    """ROS 2's own types, and these, whose fields are parted by commas."""
    return _store(Stores.ROS2_HUMBLE, _as_files(fields))


def decode(data: bytes, kind: str, is_ros1: bool) -> Any:
    """None if the bytes are no message of that type."""
    read = _ros1_types().deserialize_ros1 if is_ros1 else ros2_types().deserialize_cdr
    try:
        return read(data, kind)
    except Exception:  # The generated decoders raise whatever struct, NumPy or an assert does.
        return None


def decode_observation(data: bytes) -> Any:
    """Of any format; an earlier one lacks the later fields."""
    return next(
        filter(None, (decode(data, kind, False) for kind in (OBSERVATION, *_EARLIER))), None
    )


def make(kind: str, /, **fields: Any) -> Any:
    """For `Builder`. Fields that are left out are zero or empty, as in `rclpy`."""
    kind = kind if "/msg/" in kind else kind.replace("/", "/msg/")
    store = ros2_types()
    rest = {name: _empty(form) for name, form in store.fielddefs[kind][1] if name not in fields}
    return store.types[kind](**fields, **rest)


def _empty(form: Any) -> Any:
    node, details = form
    if node == Nodetype.NAME:
        is_rotation = details == "geometry_msgs/msg/Quaternion"
        return make(details, w=1.0) if is_rotation else make(details)
    if node == Nodetype.BASE:
        return "" if details[0] == "string" else 0
    (element, kind), length = details
    return np.zeros(length, kind[0]) if element == Nodetype.BASE else []
