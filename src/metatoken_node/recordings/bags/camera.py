"""One camera of a bag: its images, with the calibration, labels and odometry that go with them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.messages import reading
from metatoken_node.messages.bag_types import decode
from metatoken_node.messages.topics import beside
from metatoken_node.recordings.bags.records import Entry, Topic
from metatoken_node.recordings.bags.storage import Bag
from metatoken_node.recordings.frames import LATEST_NS, Description, Frame, Recording
from metatoken_node.recordings.ros_images import compressed_pixels, is_plain_file, raw_pixels
from metatoken_node.types import Pixels

_RAW, _COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_INFO, _ODOMETRY = "sensor_msgs/msg/CameraInfo", "nav_msgs/msg/Odometry"
_LABELS, _DESCRIPTION = "vision_msgs/msg/Detection2DArray", "std_msgs/msg/String"


def choose_topic(
    bag: Bag, topics: list[Topic], wanted: str | None, what: str, option: str = "--topic"
) -> Topic:
    if len(named := _named(topics, wanted)) == 1:
        return named[0]
    if not topics:
        others = ", ".join(sorted({each.name for each in bag.counts})[:5]) or "no messages"
        raise MetaTokenError(f"{bag.path}: has no {what} topic; it has {others}")
    problem = f"has no {what} topic {wanted}" if wanted else f"has several {what} topics"
    choices = ", ".join(f"{each.name} ({bag.counts[each]} messages)" for each in topics)
    raise MetaTokenError(f"{bag.path}: {problem}; choose one with {option}: {choices}")


def _named(topics: list[Topic], name: str | None) -> list[Topic]:
    return [each for each in topics if not name or each.name.strip("/") == name.strip("/")]


class BagCamera(Recording):
    def __init__(self, path: Path, topic: str | None, camera: CameraConfig) -> None:
        super().__init__(path)
        self.bag = bag = Bag(path, self.damage.report)
        self.files = bag.files()
        images = bag.topics(_RAW, _COMPRESSED)
        if not topic:  # The detector's own pictures are no camera.
            images = [each for each in images if not each.name.endswith("/debug_image")] or images
            images = _named(images, camera.topic) or images
        self._images = choose_topic(bag, images, topic, "image")
        self.topic, self.frame_count = self._images.name, bag.counts[self._images]
        self._labels = Topic(beside(self._images.name, "labels"), _LABELS)
        self.why_unlabelled = f"it has no topic {self._labels.name}"
        self.may_have_labels = self._labels in bag.counts
        odometry = bag.topics(_ODOMETRY)
        if camera.odometry_topic:
            odometry = self._configured(odometry, "odometry_topic", camera.odometry_topic)
        self._odometry = odometry if len(odometry) == 1 else []

        headers = [message.header for message in self._first(self._images, 2)]
        self._is_stamped = any(reading.to_ns(header.stamp) for header in headers)
        self.frame_id = headers[0].frame_id if headers else ""
        for info in (each for own in self._info_topics(camera) for each in self._first(own, 1)):
            try:
                self.lens = reading.read_lens(info)
            except MetaTokenError as error:
                self.damage.report(f"{path}: {error}")
        for text in self._first(Topic(beside(self._images.name, "description"), _DESCRIPTION), 1):
            with suppress(ValidationError):  # Only `metatoken convert` writes one of ours.
                self.description = Description.model_validate_json(text.data)

    def __iter__(self) -> Iterator[Frame]:
        counts: Counter[Topic] = Counter()
        labels: Any = None
        odometry = reading.RecentOdometry()
        lag_ns = 0
        for entry in self.bag.entries([self._images, self._labels, *self._odometry]):
            message = self._decode(entry)
            if entry.topic == self._labels:
                labels = message
            elif entry.topic != self._images:
                odometry.take(message)
            else:
                where = f"{self.path}: message {counts[entry.topic]} on {entry.topic.name}"
                if message and self._is_stamped:
                    lag_ns = entry.logged_ns - reading.to_ns(message.header.stamp)
                stamp_ns = min(max(entry.logged_ns - lag_ns, 0), LATEST_NS)
                frame = self._frame(stamp_ns, message, where)
                frame = replace(frame, motion=odometry.at(stamp_ns), logged_ns=entry.logged_ns)
                if labels and reading.to_ns(labels.header.stamp) == stamp_ns:
                    frame = replace(frame, labels=reading.read_labels(labels))
                yield frame
            counts[entry.topic] += 1
        if (found := counts[self._images]) < self.bag.counts[self._images] and not self.damage:
            self.damage.report(
                f"{self.path}: has {found} of the {self.bag.counts[self._images]} images that it "
                "declares; the recording may have been cut off"
            )

    def _info_topics(self, camera: CameraConfig) -> list[Topic]:
        usual = beside(self._images.name, "camera_info")
        # The config's calibration is not that of another camera which `--topic` has picked.
        is_own = beside(camera.topic or self._images.name, "camera_info").strip("/") == usual.strip(
            "/"
        )
        if camera.info_topic and is_own:
            return self._configured(self.bag.topics(_INFO), "info_topic", camera.info_topic)
        return [Topic(usual, _INFO)]

    def _configured(self, topics: list[Topic], key: str, name: str) -> list[Topic]:
        """The node would hear nothing on a topic that is not there, so no other stands in."""
        if not (named := _named(topics, name)):
            others = ", ".join(each.name for each in topics) or "none of that type"
            self.damage.report(
                f"{self.path}: has no {key} {name}, so goes without; it has {others}"
            )
        return named

    def _frame(self, stamp_ns: int, message: Any, where: str) -> Frame:
        if message is None:
            return Frame.lost(stamp_ns, f"{where} is damaged")
        is_raw = self._images.kind == _RAW

        def read() -> Pixels:
            with naming(where):
                return (raw_pixels if is_raw else compressed_pixels)(message)

        is_file = not is_raw and is_plain_file(message)
        return Frame(stamp_ns, read, None, partial(bytes, message.data) if is_file else None)

    def _first(self, topic: Topic, count: int) -> list[Any]:
        entries = self.bag.entries([topic]) if topic in self.bag.counts else ()
        return list(islice(filter(None, map(self._decode, entries)), count))

    def _decode(self, entry: Entry) -> Any:
        return decode(entry.data, entry.topic.kind, self.bag.is_ros1)
