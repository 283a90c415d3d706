"""One camera of a bag: its images, with the calibration, labels and odometry that go with them."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from metatoken_node.camera.labels import Label
from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.messages import reading
from metatoken_node.messages.bag_types import decode
from metatoken_node.messages.cameras import IMAGE_KINDS, INFO_KINDS, camera_message
from metatoken_node.messages.topics import beside
from metatoken_node.recordings.bags.records import Entry, Topic
from metatoken_node.recordings.bags.storage import Bag
from metatoken_node.recordings.frames import LATEST_NS, Description, Frame, Recording
from metatoken_node.recordings.ros_camera import TopicFrames
from metatoken_node.types import Motion, Pixels

_ODOMETRY = "nav_msgs/msg/Odometry"
_LABELS, _DESCRIPTION = "vision_msgs/msg/Detection2DArray", "std_msgs/msg/String"
_NO_CAMERA = re.compile("/debug_image$|depth", re.IGNORECASE)
_FIRST_HEADERS, _LABELS_AHEAD = 5, 64
# A simulator's clock does start at 0, and then the recorder's is as far on as for later frames.
_LONGEST_WOBBLE_NS = 5 * 10**9


class _Context(NamedTuple):
    number: int
    logged_ns: int
    motion: Motion | None
    labels: tuple[Label, ...] | None


def choose_topic(
    bag: Bag, topics: list[Topic], wanted: str | None, what: str, option: str = "--topic"
) -> Topic:
    if len(named := _named(topics, wanted)) == 1:
        return named[0]
    unread = [each for each in sorted(bag.counts) if each not in topics]
    if wanted and not named and (own := _named(unread, wanted)):
        raise MetaTokenError(
            f"{bag.path}: {wanted} is {own[0].kind}, which is no {what} type that we read"
        )
    if not topics:
        unread.sort(
            key=lambda each: not re.search(f"{what}|video|packet", each.kind, re.IGNORECASE)
        )
        others = ", ".join(f"{each.name} ({each.kind})" for each in unread[:5]) or "no messages"
        raise MetaTokenError(
            f"{bag.path}: has no {what} topic of a type that we read; it has {others}"
        )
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
        images = bag.topics(*IMAGE_KINDS)
        if not topic:
            images = _named(images, camera.topic) or images
            images = [each for each in images if not _NO_CAMERA.search(each.name)] or images
        self._images = choose_topic(bag, images, topic, "image")
        self.topic, self.frame_count = self._images.name, bag.counts[self._images]
        self._labels = Topic(beside(self._images.name, "labels"), _LABELS)
        self.why_unlabelled = f"it has no topic {self._labels.name}"
        self.may_have_labels = self._labels in bag.counts
        odometry = bag.topics(_ODOMETRY)
        if camera.odometry_topic:
            odometry = self._configured(odometry, "odometry_topic", camera.odometry_topic)
        self._odometry = odometry if len(odometry) == 1 else []

        first = self._first(self._images, _FIRST_HEADERS)
        self.frame_id = first[0][1].header.frame_id if first else ""
        stamps_ns = ((logged_ns, reading.to_ns(each.header.stamp)) for logged_ns, each in first)
        self._first_lag_ns = next((logged - stamp for logged, stamp in stamps_ns if stamp), None)
        for _, info in (each for own in self._info_topics(camera) for each in self._first(own, 1)):
            try:
                self.lens = reading.read_lens(info)
            except MetaTokenError as error:
                self.damage.report(f"{path}: {error}")
        for _, text in self._first(
            Topic(beside(self._images.name, "description"), _DESCRIPTION), 1
        ):
            with suppress(ValidationError):  # Only `metatoken convert` writes one of ours.
                self.description = Description.model_validate_json(text.data)

    def __iter__(self) -> Iterator[Frame]:
        frames, odometry = TopicFrames[_Context](self._images.kind), reading.RecentOdometry()
        labels: deque[Any] = deque(maxlen=_LABELS_AHEAD)
        number, lag_ns = 0, self._first_lag_ns or 0
        for entry in self.bag.entries([self._images, self._labels, *self._odometry]):
            message = _decode(entry)
            if entry.topic == self._labels:
                labels.extend(filter(None, [message]))
            elif entry.topic != self._images:
                odometry.take(message)
            else:
                own_ns = reading.to_ns(message.header.stamp) if message else 0
                is_start = message and self._first_lag_ns is not None
                if own_ns or (is_start and abs(entry.logged_ns - lag_ns) < _LONGEST_WOBBLE_NS):
                    lag_ns = entry.logged_ns - own_ns
                stamp_ns = min(max(entry.logged_ns - lag_ns, 0), LATEST_NS)
                own = (
                    each
                    for each in reversed(labels)
                    if reading.to_ns(each.header.stamp) == stamp_ns
                )
                boxes = next(map(reading.read_labels, own), None)
                context = _Context(number, entry.logged_ns, odometry.at(stamp_ns), boxes)
                yield from (self._frame(*each) for each in frames.push(message, stamp_ns, context))
                number += 1
        yield from (self._frame(*each) for each in frames.flush())
        if number < self.bag.counts[self._images] and not self.damage:
            self.damage.report(
                f"{self.path}: has {number} of the {self.bag.counts[self._images]} images that it "
                "declares; the recording may have been cut off"
            )

    def _info_topics(self, camera: CameraConfig) -> list[Topic]:
        images, infos = self._images.name, self.bag.topics(*INFO_KINDS)
        usual, folder = beside(images, "camera_info"), images.rpartition("/")[0]
        # The config's calibration is not that of another camera which `--topic` has picked.
        is_own = beside(camera.topic or images, "camera_info").strip("/") == usual.strip("/")
        if camera.info_topic and is_own:
            return self._configured(infos, "info_topic", camera.info_topic)
        of_realsense = (
            beside(folder, "info/camera_info") if images.endswith("/image/data") else usual
        )
        names = usual, f"{folder}/camera_info", f"{folder}/calibration", of_realsense
        return next(filter(None, (_named(infos, name) for name in names)), [])

    def _configured(self, topics: list[Topic], key: str, name: str) -> list[Topic]:
        """The node would hear nothing on a topic that is not there, so no other stands in."""
        if not (named := _named(topics, name)):
            others = ", ".join(each.name for each in topics) or "none of that type"
            self.damage.report(
                f"{self.path}: has no {key} {name}, so goes without; it has {others}"
            )
        return named

    def _frame(self, frame: Frame, context: _Context) -> Frame:
        def read() -> Pixels:
            with naming(f"{self.path}: message {context.number} on {self._images.name}"):
                return frame.read()

        return replace(
            frame,
            read=read,
            labels=context.labels,
            motion=context.motion,
            logged_ns=context.logged_ns,
        )

    def _first(self, topic: Topic, count: int) -> list[tuple[int, Any]]:
        """Those that are whole, each with the recorder's time."""
        entries = self.bag.entries([topic]) if topic in self.bag.counts else ()
        whole = ((each.logged_ns, message) for each in entries if (message := _decode(each)))
        return list(islice(whole, count))


def _decode(entry: Entry) -> Any:
    if entry.topic.kind in (*IMAGE_KINDS, *INFO_KINDS):
        return camera_message(entry.data, entry.topic.kind, entry.encoding)
    return decode(entry.data, entry.topic.kind, entry.encoding == "ros1")
