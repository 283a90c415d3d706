"""One camera inside the detector: its subscriptions, its observations and its health."""

import time
from collections import deque
from typing import Any

from metatoken_msgs import msg
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image

from metatoken_node.camera.cells import nothing_seen
from metatoken_node.camera.ground import Ground
from metatoken_node.camera.view import Camera, View
from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.reading import RecentOdometry, read_lens, read_verdicts, to_ns
from metatoken_node.messages.topics import QUEUE, Topics
from metatoken_node.outputs.annotation import draw_result
from metatoken_node.outputs.drawing import Canvas
from metatoken_node.ros.diagnostics import Rate, RecentFault, Status
from metatoken_node.ros.images import ImageTopic, Shot
from metatoken_node.ros.messages import build
from metatoken_node.survey.drift import Drift
from metatoken_node.types import Observation, Pixels, Reason

_SILENCE_S = 1.5
_FRAMES_TO_DRAW = 3


class CameraFeed:
    """`newest`, `view` and `publish` run on the inference thread, all else on the executor's."""

    def __init__(self, node: Node, camera: Camera) -> None:
        self._node, self._camera = node, camera
        config = camera.config
        self._topics = topics = Topics.of(camera.name, config)
        self._info: CameraInfo | None = None
        self._last, self._odometry = nothing_seen(config), RecentOdometry()
        self._ground: Ground | None = None
        self._to_draw: deque[tuple[int, Pixels, Observation]] = deque(maxlen=_FRAMES_TO_DRAW)
        self._heard_s = self._asked_s = time.monotonic()
        self._inference_s, self._dropped, self._drift = 0.0, 0, Drift()
        self._input_rate, self._output_rate, self._fault = Rate(), Rate(), RecentFault()

        self._observations = node.create_publisher(msg.Observation, topics.observations, QUEUE)
        self._debug = node.create_publisher(Image, topics.debug_image, 1)
        self._images = ImageTopic(node, topics, config)
        self._subscriptions = [
            node.create_subscription(msg.RegionVerdictArray, topics.verdicts, self._draw, QUEUE),
        ]
        qos = qos_profile_sensor_data
        if config.odometry_topic:
            self._subscriptions.append(
                node.create_subscription(Odometry, config.odometry_topic, self._odometry.take, qos)
            )
        if not (config.calibration or config.hfov_deg) and (
            config.pitch_deg is not None or config.height_m
        ):
            self._subscriptions.append(
                node.create_subscription(CameraInfo, topics.info, self._on_info, qos)
            )

    def close(self) -> None:
        self._images.close()
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
        self._node.destroy_publisher(self._observations)
        self._node.destroy_publisher(self._debug)

    def newest(self) -> Shot | None:
        """The camera's newest frame, or None if it has sent none since the last."""
        self._asked_s = time.monotonic()
        if shot := self._images.take():
            self._heard_s = self._asked_s
            self._input_rate.tick(1 + self._images.passed_over)
            self._dropped += self._images.passed_over
        return shot

    def view(self, shot: Shot) -> View | None:
        """None for a frame that cannot be used, which is published as a fault at once."""
        self._start_s = time.monotonic()
        self._image: Pixels | None = None
        stamp_ns = shot.frame.stamp_ns
        self._header = build.header(stamp_ns, shot.frame_id)
        try:
            image = shot.frame.read()
            self._camera.own_lens = self._info and read_lens(self._info)
            view = self._camera.view(image, stamp_ns, self._odometry.at(stamp_ns))
        except MetaTokenError as error:
            self._fault.report(f"{self._images.name}: {error}")
            self.publish(self._last.voided(Reason.FAULT))
            return None
        self._ground = view.ground
        self._image = image if self._debug.get_subscription_count() else None
        return view

    def publish(self, observation: Observation) -> None:
        """Of the frame last viewed."""
        self._last = observation
        if self._image is not None:
            self._to_draw.append((to_ns(self._header.stamp), self._image, observation))
        now_ns = self._node.get_clock().now().nanoseconds
        self._observations.publish(build.observation(self._header, observation, now_ns))
        self._inference_s = time.monotonic() - self._start_s
        self._output_rate.tick()
        self._drift.note(observation, to_ns(self._header.stamp))
        if observation.faults:
            self._fault.report("; ".join(observation.faults))

    def status(self) -> Status:
        topic, silent_s = self._images.name, self._asked_s - self._heard_s
        is_stale = silent_s > _SILENCE_S
        horizon, config = self._last.horizon, self._camera.config
        values: dict[str, object] = {
            "topic": topic,
            "input_rate_hz": self._input_rate.hz,
            "rate_hz": self._output_rate.hz,
            "inference_s": self._inference_s,
            "dropped_frames": self._dropped,
            "answer_age_s": self._last.answer_age_ns / 1e9,
            "input_stale": is_stale,
            "horizon": horizon,
            "horizon_seen": self._drift.seen and self._drift.seen.horizon,
        }
        ranges = self._ground.clear_ranges(config.bonnet) if self._ground else {}
        values |= {f"clear_range_{who}": text for who, text in ranges.items()}
        kind = self._images.kind.rpartition("/")[2]
        silence = f"no {kind} on {topic} for {silent_s:.0f} s" if is_stale else None
        if silence and self._images.problem:
            silence += f"; its publisher's {self._images.problem}"
        elif silence and config.reliability == "reliable":
            silence += "; a reliable subscriber does not hear a best-effort camera"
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
            widened or self._drift.warning or self._camera.no_distances,
        )

    def _on_info(self, info: CameraInfo) -> None:
        self._info = info

    def _draw(self, verdicts: Any) -> None:
        for stamp_ns, image, seen in list(self._to_draw):
            if stamp_ns == to_ns(verdicts.header.stamp):
                picture = draw_result(Canvas(image), read_verdicts(verdicts), seen)
                self._debug.publish(build.image(verdicts.header, picture))
