"""One camera inside the detector: its subscriptions, its observations and its health."""

import time
from collections.abc import Callable
from typing import Any

from metatoken_msgs import msg
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, Image

from metatoken_node.camera.cells import nothing_seen
from metatoken_node.camera.ground import Ground
from metatoken_node.camera.view import Camera, View
from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.reading import RecentOdometry, read_lens, read_verdicts, to_ns
from metatoken_node.messages.topics import QUEUE, Topics
from metatoken_node.outputs.drawing import Canvas, draw_result
from metatoken_node.ros.diagnostics import Rate, RecentFault, Status
from metatoken_node.ros.images import ImageTopic
from metatoken_node.ros.messages import build
from metatoken_node.types import Observation, Pixels, Reason

_SILENCE_S = 1.5


class CameraFeed:
    """`take` and `publish` run on the inference thread, and all else on the executor's."""

    def __init__(self, node: Node, camera: Camera, on_frame: Callable[[str, bytes], None]) -> None:
        self._node, self._camera, self._on_frame = node, camera, on_frame
        config = camera.config
        self._topics = topics = Topics.of(camera.name, config)
        self._info: CameraInfo | None = None
        self._last, self._odometry = nothing_seen(config.regions), RecentOdometry()
        self._ground: Ground | None = None
        self._to_draw: tuple[int, Pixels] | None = None
        self._heard_s, self._inference_s = time.monotonic(), 0.0
        self._input_rate, self._output_rate, self._fault = Rate(), Rate(), RecentFault()

        self._observations = node.create_publisher(msg.Observation, topics.observations, QUEUE)
        self._debug = node.create_publisher(Image, topics.debug_image, 1)
        self._images = ImageTopic(node, topics, config, self._on_image)
        self._subscriptions = [
            self._images.subscription,
            node.create_subscription(msg.RegionVerdictArray, topics.verdicts, self._draw, QUEUE),
        ]
        qos = qos_profile_sensor_data
        if config.odometry_topic:
            self._subscriptions.append(
                node.create_subscription(Odometry, config.odometry_topic, self._odometry.take, qos)
            )
        if not config.calibration and (config.pitch_deg is not None or config.height_m):
            self._subscriptions.append(
                node.create_subscription(CameraInfo, topics.info, self._on_info, qos)
            )

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
        self._node.destroy_publisher(self._observations)
        self._node.destroy_publisher(self._debug)

    def take(self, serialized: bytes) -> View | None:
        """None for a frame that cannot be used, which is published as a fault at once."""
        self._start_s = time.monotonic()
        message = deserialize_message(serialized, self._images.kind)
        self._header, stamp_ns = message.header, to_ns(message.header.stamp)
        try:
            image = self._images.pixels(message)
            self._camera.own_lens = self._info and read_lens(self._info)
            view = self._camera.view(image, stamp_ns, self._odometry.at(stamp_ns))
        except MetaTokenError as error:
            self._fault.report(f"{self._images.name}: {error}")
            self.publish(self._last.voided(Reason.FAULT))
            return None
        self._ground = view.ground
        self._to_draw = (stamp_ns, image) if self._debug.get_subscription_count() else None
        return view

    def publish(self, observation: Observation) -> None:
        """Of the frame last taken."""
        self._last = observation
        now_ns = self._node.get_clock().now().nanoseconds
        self._observations.publish(build.observation(self._header, observation, now_ns))
        self._inference_s = time.monotonic() - self._start_s
        self._output_rate.tick()
        if observation.faults:
            self._fault.report("; ".join(observation.faults))

    def status(self, dropped: int) -> Status:
        topic, silent_s = self._images.name, time.monotonic() - self._heard_s
        is_stale = silent_s > _SILENCE_S
        horizon, config = self._last.horizon, self._camera.config
        values: dict[str, object] = {
            "topic": topic,
            "input_rate_hz": self._input_rate.hz,
            "rate_hz": self._output_rate.hz,
            "inference_s": self._inference_s,
            "dropped_frames": dropped,
            "input_stale": is_stale,
            "horizon": horizon,
        }
        ranges = self._ground.clear_ranges(config.bonnet) if self._ground else {}
        values |= {f"clear_range_{who}": text for who, text in ranges.items()}
        silence = (
            f"no {self._images.kind.__name__} on {topic} for {silent_s:.0f} s" if is_stale else None
        )
        widened = None
        if horizon is None and not config.finds_horizon():
            cause = f"no calibration on {self._topics.info}"
            if config.pitch_deg is None:
                cause = "neither horizon nor pitch_deg is set"
            widened = f"{cause}, so the crop is widened"
        return Status(
            self._camera.name,
            values,
            silence or self._fault.text,
            widened or self._camera.no_distances,
        )

    def _on_image(self, serialized: bytes) -> None:
        self._heard_s = time.monotonic()
        self._input_rate.tick()
        self._on_frame(self._camera.name, serialized)

    def _on_info(self, info: CameraInfo) -> None:
        self._info = info

    def _draw(self, verdicts: Any) -> None:
        frame = self._to_draw
        if frame and frame[0] == to_ns(verdicts.header.stamp):
            picture = draw_result(Canvas(frame[1]), read_verdicts(verdicts), self._last.unseen)
            self._debug.publish(build.image(verdicts.header, picture))
