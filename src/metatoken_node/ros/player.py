"""The player node: a recording published as a camera, with /clock."""

import time
from collections.abc import Iterator
from typing import Any

from metatoken_msgs import msg
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.reading import to_ns
from metatoken_node.messages.topics import QUEUE, Topics
from metatoken_node.recordings import Frame, Selection, open_recording
from metatoken_node.recordings.encoding import image_message
from metatoken_node.ros.messages import build
from metatoken_node.ros.parameters import NODE_OPTIONS, declare_config
from metatoken_node.ros.process import every, run
from metatoken_node.system.files import as_text
from metatoken_node.types import Pixels

_TICK_S = 0.01
# The clock, the calibration and the odometry go out ahead of the frame.
_LEAD_TICKS = 3
# One side of a DDS connection may learn of it before the other does.
_SETTLE_S = 1.0


class PlayerNode(Node):
    def __init__(self) -> None:
        super().__init__("metatoken_player", **NODE_OPTIONS)
        self._config = config = declare_config(self)
        if not config.player.recording:
            raise MetaTokenError("parameters: player.recording is missing")
        self._camera = config.camera_name(config.player.camera)
        camera, player = config.cameras[self._camera], config.player
        self._recording = open_recording(config.player.recording, player.fps, player.topic, camera)
        self._topics = topics = Topics.of(self._camera, camera)
        self._info = self.create_publisher(CameraInfo, topics.info, 1)
        self._odometry = self.create_publisher(Odometry, topics.odometry, 1)
        kind = CompressedImage if topics.is_compressed else Image
        self._images = self.create_publisher(kind, topics.image, 1)
        self._time = self.create_publisher(Clock, "/clock", 1)
        self.create_subscription(msg.RegionVerdictArray, topics.verdicts, self._on_verdicts, QUEUE)
        self._now_ns = 0
        self._origin: tuple[int, float] | None = None
        self._judged_ns: int | None = None
        self._steps = self._play()
        every(self, _TICK_S, self._tick)

    def _tick(self) -> None:
        if self._origin:
            stamp_ns, steady_s = self._origin
            elapsed_s = (time.monotonic() - steady_s) * self._config.player.rate
            self._now_ns = stamp_ns + round(elapsed_s * 1e9)
        self._time.publish(Clock(clock=build.time(self._now_ns)))
        next(self._steps)

    def _play(self) -> Iterator[None]:
        """Yields whenever it has to wait, so that the executor keeps turning."""
        player = self._config.player
        while True:
            yield from self._await_listeners()
            self._origin, last_ns = None, 0
            for _, frame in Selection().frames(self._recording):
                image = self._decoded(frame)
                self._publish_context(frame, image)
                if player.lock_step or not self._origin or frame.stamp_ns < last_ns:
                    self._now_ns = frame.stamp_ns
                    self._origin = None if player.lock_step else (frame.stamp_ns, time.monotonic())
                    yield from (None,) * _LEAD_TICKS
                while self._now_ns < frame.stamp_ns:
                    yield
                self._judged_ns, last_ns = None, frame.stamp_ns
                self._publish_image(frame, image)
                if player.lock_step:
                    yield from self._await_verdict(frame, self._config.detector.inference_timeout_s)
            if not player.loop:
                yield from self._await_verdict(frame, self._config.filter.deadline_s)
                self.get_logger().info("The recording has ended")
                raise SystemExit(0)

    def _await_listeners(self) -> Iterator[None]:
        def are_listening() -> bool:
            filters = self.count_publishers(self.resolve_topic_name(self._topics.verdicts))
            detectors = self.count_publishers(self.resolve_topic_name(self._topics.observations))
            can_answer = (filters and detectors) or not self._config.player.lock_step
            return bool(self._images.get_subscription_count() and can_answer)

        if self._now_ns and are_listening():
            return
        self.get_logger().info(f"Waiting for a subscriber to {self._images.topic_name}")
        while not are_listening():
            yield
        until_s = time.monotonic() + _SETTLE_S
        while time.monotonic() < until_s:
            yield

    def _await_verdict(self, frame: Frame, timeout_s: float) -> Iterator[None]:
        until_s = time.monotonic() + timeout_s
        while self._judged_ns != frame.stamp_ns:
            if time.monotonic() > until_s:
                self.get_logger().warning(f"No verdict for the frame at {frame.stamp_ns / 1e9} s")
                return
            yield

    def _on_verdicts(self, verdicts: Any) -> None:
        if verdicts.from_image:
            self._judged_ns = to_ns(verdicts.header.stamp)

    def _publish_context(self, frame: Frame, image: Pixels | None) -> None:
        header = build.header(frame.stamp_ns, self._camera)
        if self._recording.lens and image is not None:
            self._info.publish(build.camera_info(header, self._recording.lens, *image.shape[1::-1]))
        if frame.motion:
            self._odometry.publish(build.odometry(header, frame.motion))

    def _publish_image(self, frame: Frame, image: Pixels | None) -> None:
        header = build.header(frame.stamp_ns, self._camera)
        form = "lossless" if self._topics.is_compressed else "raw"
        self._images.publish(image_message(build, header, frame, image, form=form))

    def _decoded(self, frame: Frame) -> Pixels | None:
        try:
            return frame.read()
        except MetaTokenError as error:
            self.get_logger().warning(as_text(str(error)))
            return None


if __name__ == "__main__":
    raise SystemExit(run(PlayerNode))
