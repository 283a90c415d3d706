"""The messages that cameras send, in whatever encoding, with the field names of `sensor_msgs`."""

from functools import cache
from types import SimpleNamespace
from typing import Any

from google.protobuf.message import DecodeError

from metatoken_node.messages.bag_types import FFMPEG_PACKET, decode, make
from metatoken_node.messages.protobuf import Table, message_classes

RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
INFO = "sensor_msgs/msg/CameraInfo"


def _of_foxglove(*names: str) -> tuple[str, ...]:
    return tuple(form + each for each in names for form in ("foxglove_msgs/msg/", "foxglove."))


RAW_KINDS = (RAW, *_of_foxglove("RawImage"))
IMAGE_KINDS = (
    *RAW_KINDS,
    COMPRESSED,
    FFMPEG_PACKET,
    *_of_foxglove("CompressedImage", "CompressedVideo"),
)
INFO_KINDS = (INFO, *_of_foxglove("CameraCalibration"))
_STAMPED, _SIZED = {"timestamp": (1, "Time")}, {"width": (2, "fixed32"), "height": (3, "fixed32")}
_FOXGLOVE: Table = {
    "Time": {"sec": (1, "int64"), "nanosec": (2, "int32")},
    "CompressedImage": {
        **_STAMPED,
        "data": (2, "bytes"),
        "format": (3, "string"),
        "frame_id": (4, "string"),
    },
    "CompressedVideo": {
        **_STAMPED,
        "frame_id": (2, "string"),
        "data": (3, "bytes"),
        "format": (4, "string"),
    },
    "RawImage": {
        **_STAMPED,
        **_SIZED,
        "encoding": (4, "string"),
        "step": (5, "fixed32"),
        "data": (6, "bytes"),
        "frame_id": (7, "string"),
    },
    "CameraCalibration": {
        **_STAMPED,
        **_SIZED,
        "distortion_model": (4, "string"),
        **{name: (number, ["double"]) for number, name in enumerate("dkrp", 5)},
        "frame_id": (9, "string"),
    },
}
_REALSENSE_EXTRA_BYTES = 4


def camera_message(data: bytes, kind: str, encoding: str = "cdr") -> Any:
    """None if the bytes are no message of that type."""
    message = _protobuf(data, kind) if "." in kind else decode(data, kind, encoding == "ros1")
    if message is None and kind == RAW and encoding == "ros1":
        return decode(data[:-_REALSENSE_EXTRA_BYTES], kind, True)
    if message is None or kind.startswith("sensor_msgs"):
        return message
    if kind == FFMPEG_PACKET:
        return SimpleNamespace(**vars(message), format=message.encoding)
    names = _FOXGLOVE[kind.replace("/", ".").rpartition(".")[2]]
    return SimpleNamespace(
        **{name: getattr(message, name) for name in names},
        header=SimpleNamespace(stamp=message.timestamp, frame_id=str(message.frame_id)),
        roi=make("sensor_msgs/RegionOfInterest"),
        is_bigendian=0,
        binning_x=0,
        binning_y=0,
    )


def _protobuf(data: bytes, kind: str) -> Any:
    try:
        message = _classes()[kind].FromString(data) if data else None
    except DecodeError:
        return None
    # Protobuf gives text that is not UTF-8 as bytes.
    texts = (getattr(message, name, "") for name in ("format", "encoding", "distortion_model"))
    return message if all(isinstance(each, str) for each in texts) else None


@cache
def _classes() -> dict[str, Any]:
    return message_classes("foxglove", _FOXGLOVE)
