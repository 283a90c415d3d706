"""Waymo v1: a TFRecord file of `Frame` messages."""

import math
import struct
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import google_crc32c
from google.protobuf.message import DecodeError

from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.protobuf import Table, message_classes
from metatoken_node.recordings.frames import LATEST_NS, Frame, Recording, check_record_size, cut_off
from metatoken_node.recordings.images import read_stored
from metatoken_node.recordings.waymo.cameras import (
    Calibration,
    box_label,
    camera_name,
    choose_camera,
    describe,
)
from metatoken_node.types import Motion

_MESSAGES: Table = {
    "Frame": {
        "context": (1, "Context"),
        "timestamp_micros": (2, "int64"),
        "images": (4, ["Image"]),
        "camera_labels": (8, ["Labels"]),
    },
    "Context": {"name": (1, "bytes"), "calibrations": (2, ["Calibration"])},
    "Calibration": {
        "name": (1, "int32"),
        "intrinsic": (2, ["double"]),
        "extrinsic": (3, "Transform"),
        "width": (4, "int32"),
        "height": (5, "int32"),
    },
    "Transform": {"values": (1, ["double"])},
    "Image": {"name": (1, "int32"), "image": (2, "bytes"), "velocity": (4, "Velocity")},
    "Velocity": {"x": (1, "float"), "y": (2, "float"), "yaw": (6, "double")},
    "Labels": {"name": (1, "int32"), "labels": (2, ["Label"])},
    "Label": {"box": (1, "Box"), "type": (3, "int32"), "id": (4, "bytes")},
    "Box": {"x": (1, "double"), "y": (2, "double"), "tall": (4, "double"), "wide": (5, "double")},
}
_HEAD = struct.Struct("<8s4s")
_CHECKSUM_BYTES = 4
_INTERVAL_NS = 100_000_000


class WaymoRecords(Recording):
    def __init__(self, path: Path, camera: str | None = None) -> None:
        super().__init__(path)
        with path.open("rb") as file:
            self.frame_count = sum(1 for _ in self._record_sizes(file))
        found = next(((index, each) for index, each in enumerate(self._messages()) if each), None)
        if not found:
            raise MetaTokenError(f"{path}: holds no whole Waymo frame")
        index, first = found
        self._start_ns = max(first.timestamp_micros * 1000 - index * _INTERVAL_NS, 0)
        self._camera = choose_camera(
            path, camera, {camera_name(each.name) for each in first.images}
        )
        self.frame_id = self._camera.lower()
        self.why_unlabelled = f"camera {self._camera} has no camera_labels"
        self.may_have_labels, calibration = True, None
        if own := self._own(first.context.calibrations):
            size = own.width, own.height
            calibration = Calibration.of(path, size, own.intrinsic, own.extrinsic.values)
            self.lens = calibration.lens
        self.description = describe(path, _text(first.context.name), calibration)

    def __iter__(self) -> Iterator[Frame]:
        stamp_ns = self._start_ns - _INTERVAL_NS
        for index, message in enumerate(self._messages()):
            where = f"{self.path}: record {index}"
            stamp_ns = message.timestamp_micros * 1000 if message else stamp_ns + _INTERVAL_NS
            if not message:
                yield Frame.lost(stamp_ns, f"{where} is damaged")
            elif not (image := self._own(message.images)):
                yield Frame.lost(stamp_ns, f"{where} has no {self._camera} image")
            else:
                yield self._frame(stamp_ns, image, self._own(message.camera_labels), where)

    def _frame(self, stamp_ns: int, image: Any, boxes: Any, where: str) -> Frame:
        labels = boxes and tuple(filter(None, map(_label, boxes.labels)))
        velocity, jpeg, motion = image.velocity, image.image, None
        if image.HasField("velocity"):
            motion = Motion.checked(math.hypot(velocity.x, velocity.y), velocity.yaw)
        return Frame(stamp_ns, partial(read_stored, jpeg, where), labels, lambda: jpeg, motion)

    def _own(self, entries: Any) -> Any:
        return next((each for each in entries if camera_name(each.name) == self._camera), None)

    def _messages(self) -> Iterator[Any]:
        """None stands for a damaged record."""
        with self.path.open("rb") as file:
            for size in self._record_sizes(file):
                data = file.read(size)
                try:
                    is_whole = _matches(data, file.read(_CHECKSUM_BYTES))
                    message = _frame_class().FromString(data) if is_whole else None
                except DecodeError:
                    message = None
                yield (
                    message
                    if message and 0 <= message.timestamp_micros < LATEST_NS // 1000
                    else None
                )

    def _record_sizes(self, file: BinaryIO) -> Iterator[int]:
        """Each size comes with `file` at the start of that record's data."""
        start, end = 0, self.path.stat().st_size
        while end - start >= _HEAD.size:
            file.seek(start)
            length, checksum = _HEAD.unpack(file.read(_HEAD.size))
            size = int.from_bytes(length, "little")
            if not (size and _matches(length, checksum)):
                if not start:
                    raise MetaTokenError(f"{self.path}: not an uncompressed TFRecord file")
                break
            check_record_size(self.path, size)
            start += _HEAD.size + size + _CHECKSUM_BYTES
            if start <= end:
                yield size
        if start != end:
            self.damage.report(cut_off(self.path))


def _matches(data: bytes, checksum: bytes) -> bool:
    """TFRecord's masked CRC-32C. Some writers leave it at zero."""
    crc = google_crc32c.value(data)
    return int.from_bytes(checksum, "little") in (0, ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def _label(label: Any) -> Any:
    box = label.box
    return box_label(label.type, box.x, box.y, box.wide, box.tall, _text(label.id))


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


@cache
def _frame_class() -> Any:
    return message_classes("waymo", _MESSAGES)["waymo.Frame"]
