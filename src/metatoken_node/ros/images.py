"""A subscription to the newest of a camera's images, which are taken only when they are wanted."""

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage, Image

from metatoken_node.config import CameraConfig
from metatoken_node.messages.topics import Topics
from metatoken_node.recordings.ros_images import compressed_pixels, raw_pixels
from metatoken_node.types import Pixels


class _LeftInDds(ReentrantCallbackGroup):
    """The executor would copy every image out, though most are never looked at.

    It must not wait on the subscription's events either: an image left unread wakes it without end.
    """

    def can_execute(self, entity: Any) -> bool:
        return False


class ImageTopic:
    def __init__(self, node: Node, topics: Topics, camera: CameraConfig) -> None:
        self.kind = CompressedImage if topics.is_compressed else Image
        self.pixels: Callable[[Any], Pixels] = (
            compressed_pixels if topics.is_compressed else raw_pixels
        )
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy[camera.reliability.upper()])
        self.subscription = node.create_subscription(
            self.kind, topics.image, lambda _: None, newest, callback_group=_LeftInDds(), raw=True
        )
        self.name = self.subscription.topic_name
        self.passed_over = 0
        """How many images came between the last two that were taken. Humble does not say."""
        self._number: int | None = None

    def take(self) -> Any:
        """The newest message, or None if none has come since the last."""
        with self.subscription.handle:
            taken = self.subscription.handle.take_message(self.kind, True)
        if taken is None:
            return None
        last, self._number = self._number, taken[1].get("publication_sequence_number")
        self.passed_over = max(self._number - last - 1, 0) if last and self._number else 0
        return deserialize_message(taken[0], self.kind)
