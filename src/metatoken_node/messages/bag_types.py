"""Message types without ROS, from `rosbags`."""

from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from metatoken_node.shipped import MESSAGES

OBSERVATION = "metatoken_msgs/msg/Observation"
_FIRST_OBSERVATION = f"{OBSERVATION}1"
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


@cache
def ros2_types() -> Typestore:
    texts = {f"vision_msgs/msg/{name}": text.replace(", ", "\n") for name, text in _VISION.items()}
    for path in MESSAGES.glob("*.msg"):
        texts[f"metatoken_msgs/msg/{path.stem}"] = path.read_text(encoding="utf-8")
    texts[_FIRST_OBSERVATION] = texts[OBSERVATION].partition("# Since format 2")[0]
    store = get_typestore(Stores.ROS2_HUMBLE)
    store.register(
        {
            key: value
            for name, text in texts.items()
            for key, value in get_types_from_msg(text, name).items()
        }
    )
    return store


@cache
def _ros1_types() -> Typestore:
    return get_typestore(Stores.ROS1_NOETIC)


def decode(data: bytes, kind: str, is_ros1: bool) -> Any:
    """None if the bytes are no message of that type."""
    read = _ros1_types().deserialize_ros1 if is_ros1 else ros2_types().deserialize_cdr
    try:
        return read(data, kind)
    except Exception:  # The generated decoders raise whatever struct, NumPy or an assert does.
        return None


def decode_observation(data: bytes) -> Any:
    """Of any format; one of format 1 lacks the later fields."""
    return decode(data, OBSERVATION, False) or decode(data, _FIRST_OBSERVATION, False)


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
    (_, (number, _)), length = details
    return np.zeros(length, number)
