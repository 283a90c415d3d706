"""In the filter node: the audit of one camera's primary, and our boxes for Autoware."""

import time

from metatoken_msgs import msg
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from metatoken_node.audit.judging import Comparison
from metatoken_node.audit.live import LiveAudit
from metatoken_node.config import CameraConfig, FilterConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.primary import AUTOWARE, KINDS, read_primary, rois_message
from metatoken_node.messages.topics import QUEUE, Topics
from metatoken_node.ros.diagnostics import RecentFault, Status
from metatoken_node.ros.messages import build, message_class
from metatoken_node.ros.process import every
from metatoken_node.types import FrameResult, Observation

_SEARCH_S = 0.2
# Reading a larger message would hold up the watchdog, which shares this thread.
_LARGEST_BYTES = 2 << 20
_HEARS_ANY = QoSProfile(depth=QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)


class Auditor:
    def __init__(
        self, node: Node, name: str, topic: str, camera: CameraConfig, config: FilterConfig
    ) -> None:
        self._node, self._name, self._topic = node, name, node.resolve_topic_name(topic)
        self._audit = LiveAudit(camera, config, time.monotonic_ns())
        self._kind, self._frame_id, self._fault = "", "", RecentFault()
        self._publisher = node.create_publisher(
            msg.DisagreementArray, Topics.of(name, camera).disagreements, QUEUE
        )
        self._search = every(node, _SEARCH_S, self._subscribe)

    def take(self, observation: Observation, result: FrameResult, frame_id: str) -> None:
        self._frame_id = frame_id
        self._publish(self._audit.add_ours(observation, result, time.monotonic_ns()))

    def forget(self) -> None:
        self._audit.forget()

    def status(self) -> Status:
        problem = self._fault.text or self._audit.warning(time.monotonic_ns())
        values = {"topic": self._topic, **self._audit.values()}
        return Status(f"{self._name} primary", values, None, problem and f"{self._topic} {problem}")

    def _subscribe(self) -> None:
        """Its type is known only once something publishes it."""
        for publisher in self._node.get_publishers_info_by_topic(self._topic):
            if (kind := publisher.topic_type) not in KINDS:
                self._fault.report(f"is {kind}; a primary is one of {', '.join(KINDS)}")
                continue
            try:
                form = message_class(kind)
            except MetaTokenError as error:
                self._fault.report(f"cannot be heard: {error}")
                continue
            self._kind = kind
            self._node.create_subscription(form, self._topic, self._hear, _HEARS_ANY, raw=True)
            self._search.cancel()
            return

    def _hear(self, serialized: bytes) -> None:
        if len(serialized) > _LARGEST_BYTES:
            self._fault.report(f"sends messages over the limit of {_LARGEST_BYTES >> 20} MB")
        elif not (read := read_primary(serialized, self._kind)):
            self._fault.report(f"sends messages that have no known {self._kind} form")
        else:
            latency_s = (self._node.get_clock().now().nanoseconds - read[0]) / 1e9
            self._publish(self._audit.add_theirs(*read, latency_s, time.monotonic_ns()))

    def _publish(self, compared: Comparison | None) -> None:
        if compared:
            header = build.header(compared.stamp_ns, self._frame_id)
            self._publisher.publish(build.disagreements(header, compared.disagreements))


class Rois:
    def __init__(self, node: Node, topic: str) -> None:
        self._publisher = node.create_publisher(message_class(AUTOWARE), topic, QUEUE)

    def publish(self, result: FrameResult, frame_id: str) -> None:
        if serialized := rois_message(result, frame_id):
            self._publisher.publish(serialized)
