"""The describer node: a checked description of a camera's latest frame, on request."""

import os
from dataclasses import asdict
from typing import Any

from metatoken_msgs import msg, srv
from rclpy.node import Node

from metatoken_node.camera.visibility import is_blank
from metatoken_node.captions.describer import Describer
from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.topics import Topics
from metatoken_node.ros.images import ImageTopic, Shot
from metatoken_node.ros.messages import build
from metatoken_node.ros.parameters import NODE_OPTIONS, declare_config
from metatoken_node.ros.process import every, run

# A tenth of a busy core. Any less, and a description would never end beside a busy detector.
_NICENESS = 10
_TAKING_S = 0.5


class DescriberNode(Node):
    def __init__(self) -> None:
        super().__init__("metatoken_describer", **NODE_OPTIONS)
        config = declare_config(self)
        spare_cores = max(len(os.sched_getaffinity(0)) - config.model.thread_count, 1)
        model = config.model.model_copy(
            update={"threads": min(spare_cores, config.model.thread_count)}
        )
        describer = Describer(config.model_copy(update={"model": model}))
        deadline_ns = round(config.filter.deadline_s * 1e9)
        self._cameras = [
            _CameraService(self, name, camera, describer, deadline_ns)
            for name, camera in config.cameras.items()
        ]


class _CameraService:
    def __init__(
        self, node: Node, name: str, camera: CameraConfig, describer: Describer, deadline_ns: int
    ) -> None:
        self._node, self._camera = node, camera
        self._describer, self._deadline_ns = describer, deadline_ns
        self._latest: Shot | None = None
        self._images = ImageTopic(node, Topics.of(name, camera), camera)
        node.create_service(srv.Describe, f"metatoken/{name}/describe", self._on_request)
        every(node, _TAKING_S, self._take)

    def _take(self) -> Shot | None:
        """Between requests too, since video cannot be decoded from its newest packet alone."""
        self._latest = self._images.take() or self._latest
        return self._latest

    def _on_request(self, request: Any, response: Any) -> Any:
        try:
            if not (shot := self._take()):
                raise MetaTokenError(self._images.problem or "no frame has come")
            response.header = build.header(shot.frame.stamp_ns, shot.frame_id)
            age_ns = self._node.get_clock().now().nanoseconds - shot.frame.stamp_ns
            if abs(age_ns) > self._deadline_ns:
                raise MetaTokenError(f"the latest frame is {age_ns / 1e9:.1f} s old")
            image = shot.frame.read()
            if is_blank(image):
                raise MetaTokenError("the camera cannot see")
            upright = image[::-1, ::-1].copy() if self._camera.upside_down else image
            found = self._describer.describe(upright, request.decoding, request.correct or None)
        except MetaTokenError as error:
            response.problem = f"{self._images.name}: {error}"
            return response
        response.text, response.masked = found.text, found.masked
        response.corrected = found.corrected or ""
        response.mentions = [msg.Mention(**asdict(each)) for each in found.mentions]
        return response


if __name__ == "__main__":
    os.nice(_NICENESS)
    raise SystemExit(run(DescriberNode))
