"""A subscription to a camera's images, which are taken only when one is wanted."""

import time
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.cameras import (
    COMPRESSED,
    IMAGE_KINDS,
    RAW,
    RAW_KINDS,
    camera_message,
)
from metatoken_node.messages.reading import to_ns
from metatoken_node.messages.topics import Topics
from metatoken_node.recordings import Frame
from metatoken_node.recordings.ros_camera import TopicFrames
from metatoken_node.ros.messages import message_class

# Video must be decoded whole, so its packets wait: for four seconds at 30 Hz.
_PACKETS_KEPT = 120
_SEARCH_S = 0.5


class Shot(NamedTuple):
    frame: Frame
    frame_id: str


class _LeftInDds(ReentrantCallbackGroup):
    """The executor would copy every image out, though most are never looked at.

    It must not wait on the subscription's events either: an image left unread wakes it without end.
    """

    def can_execute(self, entity: Any) -> bool:
        return False


class ImageTopic:
    """It starts with the type that the settings suggest, and changes to its publisher's."""

    def __init__(self, node: Node, topics: Topics, camera: CameraConfig) -> None:
        self._node, self.name = node, node.resolve_topic_name(topics.image)
        self._topic, self._reliability = topics.image, ReliabilityPolicy[camera.reliability.upper()]
        self._subscribe(COMPRESSED if topics.is_compressed else RAW)
        self.passed_over = 0
        """How many came between the last two that were taken. Humble does not say of raw ones."""
        self.problem: str | None = None
        """Why its publisher cannot be heard."""
        self._search_s = 0.0

    def _subscribe(self, kind: str) -> None:
        self.kind, self._depth = kind, 1 if kind in RAW_KINDS else _PACKETS_KEPT
        self._frames = TopicFrames[str](kind)
        self._number: int | None = None
        qos = QoSProfile(depth=self._depth, reliability=self._reliability)
        self._subscription = self._node.create_subscription(
            message_class(kind),
            self._topic,
            lambda _: None,
            qos,
            callback_group=_LeftInDds(),
            raw=True,
        )

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def take(self) -> Shot | None:
        """The newest, or None if none has come since the last."""
        newest, count = None, 0
        for _ in range(self._depth):
            with self._subscription.handle:
                taken = self._subscription.handle.take_message(self._subscription.msg_type, True)
            if taken is None:
                break
            last, self._number = self._number, taken[1].get("publication_sequence_number")
            lost = max(self._number - last - 1, 0) if last and self._number else 0
            message, count = camera_message(taken[0], self.kind), count + 1 + lost
            if message:
                header = message.header
                frames = self._frames.push(message, to_ns(header.stamp), header.frame_id, lost > 0)
                newest = Shot(*frames[-1]) if frames else newest
        if count:
            self.passed_over, self.problem = count - 1, None
            self._search_s = time.monotonic() + _SEARCH_S
        elif time.monotonic() > self._search_s:
            self._follow_publisher()
        return newest

    def _follow_publisher(self) -> None:
        self._search_s, self.problem = time.monotonic() + _SEARCH_S, None
        kinds = sorted(
            each.topic_type for each in self._node.get_publishers_info_by_topic(self.name)
        )
        if not kinds or self.kind in kinds:
            return
        try:
            if (kind := kinds[0]) not in IMAGE_KINDS:
                raise MetaTokenError(f"{kind} is no image type that we read")
            message_class(kind)
        except MetaTokenError as error:
            self.problem = str(error)
            return
        self.close()
        self._subscribe(kind)
