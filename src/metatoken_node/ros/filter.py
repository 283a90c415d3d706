"""The filter node: observations in, verdicts out, and `unknown` whenever observations stop."""

import math
import time
from collections.abc import Iterator

from metatoken_msgs import msg
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from metatoken_node.camera.cells import nothing_seen
from metatoken_node.camera.dirt import Dirt
from metatoken_node.config import CameraConfig, FilterConfig
from metatoken_node.fusion.filtering import Filtering, overruled
from metatoken_node.fusion.watchdog import Watchdog
from metatoken_node.messages.cloud import cloud_message
from metatoken_node.messages.reading import read_observation, to_ns
from metatoken_node.messages.topics import QUEUE, Topics
from metatoken_node.ros.diagnostics import Rate, RecentFault, Status, publish_diagnostics
from metatoken_node.ros.messages import build
from metatoken_node.ros.parameters import NODE_OPTIONS, declare_config
from metatoken_node.ros.process import every, run
from metatoken_node.types import FrameResult, Mounting, Reason

_CHECK_S = 0.02
_REPEAT_NS = 250_000_000
# A recording of an earlier format ends sooner, and zeros make the fields that it lacks empty.
_LATER_FIELDS = bytes(128)
_UNSEEN = {
    Reason.BLIND: "blind",
    Reason.STALE: "frozen, or not looked at lately",
    Reason.FAULT: "faulty",
}


class FilterNode(Node):
    def __init__(self) -> None:
        super().__init__("metatoken_filter", **NODE_OPTIONS)
        config = declare_config(self)
        self._cameras = [
            _CameraFilter(self, name, camera, config.filter)
            for name, camera in config.cameras.items()
        ]
        every(self, _CHECK_S, self._check)
        publish_diagnostics(self, self._statuses)

    def destroy_node(self) -> None:
        for camera in self._cameras:
            camera.publish_unknown()  # The last word is never `clear`.
        super().destroy_node()

    def _check(self) -> None:
        for camera in self._cameras:
            camera.check()

    def _statuses(self) -> Iterator[Status]:
        for camera in self._cameras:
            yield camera.status()
            if camera.auditor:
                yield camera.auditor.status()


class _CameraFilter:
    def __init__(self, node: Node, name: str, camera: CameraConfig, config: FilterConfig) -> None:
        self._node, self._name, topics = node, name, Topics.of(name, camera)
        self._image_topic = node.resolve_topic_name(topics.image)
        self._deadline_ns = round(config.deadline_s * 1e9)
        self._filtering, self._watchdog = Filtering(config), Watchdog(self._deadline_ns)
        self._last, self._frame_id = nothing_seen(camera), camera.frame_id or ""
        # Until a frame gives the true one, this is near enough to block the road.
        pitch_rad, height_m = math.radians(camera.pitch_deg or 0), camera.height_m
        self._mounting = Mounting(pitch_rad, height_m, camera.upside_down) if height_m else None
        self._next_unknown_ns, self._dirt = 0, Dirt()
        self._rate, self._fault, self._latency_s = Rate(), RecentFault(), 0.0
        self._verdicts = node.create_publisher(msg.RegionVerdictArray, topics.verdicts, QUEUE)
        self._details = node.create_publisher(msg.VerdictDetails, topics.details, QUEUE)
        self._detections = node.create_publisher(Detection2DArray, topics.detections, QUEUE)
        self._points = node.create_publisher(PointCloud2, topics.points, QUEUE)
        self.auditor, self._rois = None, None
        if camera.primary_topic or camera.rois_topic:
            from metatoken_node.ros.auditor import Auditor, Rois  # Slow to import.

            if camera.primary_topic:
                self.auditor = Auditor(node, name, camera.primary_topic, camera, config)
            self._rois = Rois(node, camera.rois_topic) if camera.rois_topic else None
        node.create_subscription(
            msg.Observation, topics.observations, self._on_observation, QUEUE, raw=True
        )

    def check(self) -> None:
        # Looking ahead keeps the timer's own period inside the deadline.
        soon_ns = time.monotonic_ns() + round(2 * _CHECK_S * 1e9)
        if soon_ns >= max(self._watchdog.expires_ns, self._next_unknown_ns):
            self._next_unknown_ns = soon_ns + _REPEAT_NS
            self.publish_unknown()

    def publish_unknown(self) -> None:
        now = self._node.get_clock().now()
        result = overruled(self._last, now.nanoseconds)
        self._publish(Header(stamp=now.to_msg(), frame_id=self._frame_id), result, from_image=False)

    def status(self) -> Status:
        is_stale = time.monotonic_ns() >= self._watchdog.expires_ns
        silence = f"no fresh observation of {self._image_topic}; check the camera and the detector"
        values: dict[str, object] = {
            "rate_hz": self._rate.hz,
            "latency_s": self._latency_s,
            "deadline_s": self._deadline_ns / 1e9,
            "input_stale": is_stale,
            "dirty_share": self._dirt.share,
        }
        error = self._fault.text or (silence if is_stale else None)
        if self._dirt.share and not is_stale:
            dirt = f"{self._dirt.share:.1%} of the picture stays unseen; clean the lens"
            error = f"{error or self._image_topic}: {dirt}"
        return Status(self._name, values, error)

    def _on_observation(self, serialized: bytes) -> None:
        message = deserialize_message(serialized + _LATER_FIELDS, msg.Observation)
        try:
            observation = self._last = read_observation(message)
        except ValueError:
            observation = self._last.voided(Reason.FAULT)
        stamp_ns, now_ns = (
            to_ns(message.header.stamp),
            self._node.get_clock().now().nanoseconds,
        )
        problem = late = self._watchdog.admit(stamp_ns, now_ns, time.monotonic_ns())
        if late:
            result = self._filtering.overrule(observation, stamp_ns)
        else:
            result = self._filtering.update(observation, stamp_ns)
            self._dirt.update(observation.unseen, observation.size, stamp_ns)
            problem = ", ".join(
                f"{verdict.region.name} is {_UNSEEN[verdict.reason]}"
                for verdict in result.verdicts
                if verdict.reason and verdict.reason in _UNSEEN
            )
        self._publish(message.header, result, from_image=True)
        if self.auditor and late:
            self.auditor.forget()
        elif self.auditor:
            self.auditor.take(observation, result, message.header.frame_id)
        if problem:
            self._fault.report(f"{self._image_topic}: {problem}")
        self._frame_id, self._latency_s = message.header.frame_id, (now_ns - stamp_ns) / 1e9
        self._next_unknown_ns = 0
        self._rate.tick()

    def _publish(self, header: Header, result: FrameResult, from_image: bool) -> None:
        self._details.publish(build.details(header, result))
        self._verdicts.publish(build.verdicts(header, result, self._deadline_ns, from_image))
        self._detections.publish(build.detections(header, result, self._last.mounting))
        is_unseen = not any(each.score for each in result.verdicts)
        mounting = self._last.mounting or (
            self._mounting if is_unseen and header.frame_id else None
        )
        if cloud := cloud_message(build, header, result, mounting):
            self._points.publish(cloud)
        if self._rois:
            self._rois.publish(result, header.frame_id)


if __name__ == "__main__":
    raise SystemExit(run(FilterNode))
