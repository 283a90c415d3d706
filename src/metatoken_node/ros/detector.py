"""The detector node: images in, observations out, for several cameras from one model."""

import faulthandler
import os
import threading
import traceback
from collections.abc import Iterator
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.topics import Topics
from metatoken_node.pipeline import Pipeline
from metatoken_node.recordings import open_recording
from metatoken_node.ros.camera_feed import CameraFeed
from metatoken_node.ros.diagnostics import Status, publish_diagnostics
from metatoken_node.ros.parameters import NODE_OPTIONS, declare_config
from metatoken_node.ros.process import run
from metatoken_node.ros.scheduling import NewestFrames
from metatoken_node.sources.models import Models


class DetectorNode(LifecycleNode):
    """Configuring loads the model, and activating subscribes to the cameras."""

    def __init__(self) -> None:
        super().__init__("metatoken_detector", **NODE_OPTIONS)
        self._config = declare_config(self)
        self._models: Models | None = None
        self._pipeline: Pipeline | None = None
        self._feeds: dict[str, CameraFeed] = {}
        self._frames: NewestFrames[bytes] = NewestFrames()
        self._inference: threading.Thread | None = None
        self._failure: str | None = None
        publish_diagnostics(self, self._statuses)
        if self._config.detector.autostart:
            if self.trigger_configure() != TransitionCallbackReturn.SUCCESS:
                raise MetaTokenError("the detector cannot start")
            self.trigger_activate()

    def on_configure(self, _state: Any) -> Any:
        try:
            config = self._config.model_copy(update={"cameras": self._mounted_cameras()})
            self._models = Models(config)
            self._pipeline = Pipeline(config, self._models)
            self._pipeline.warm_up()
        except Exception as error:  # rclpy would swallow it without a word.
            is_for_users = isinstance(error, MetaTokenError | OSError)
            self._failure = str(error) if is_for_users else traceback.format_exc()
            self.get_logger().error(self._failure)
            self.on_cleanup(None)
            return TransitionCallbackReturn.FAILURE
        self._failure = None
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _state: Any) -> Any:
        self._frames = NewestFrames()
        cameras = self._pipeline.cameras if self._pipeline else {}
        self._feeds = {
            name: CameraFeed(self, each, self._frames.put) for name, each in cameras.items()
        }
        self._inference = threading.Thread(
            target=self._serve, args=[self._pipeline], name="inference", daemon=True
        )
        self._inference.start()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _state: Any) -> Any:
        self._frames.close()
        if self._inference:
            self._inference.join()
        while self._feeds:
            self._feeds.popitem()[1].close()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, _state: Any) -> Any:
        if self._models:
            self._models.close()
        self._models = self._pipeline = None
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> Any:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def destroy_node(self) -> None:
        self.on_shutdown(None)
        super().destroy_node()

    def _mounted_cameras(self) -> dict[str, CameraConfig]:
        """A recording that the player publishes may state its mounting, as it does to `replay`."""
        cameras, player = dict(self._config.cameras), self._config.player
        if player.recording:
            name = self._config.camera_name(player.camera)
            recording = open_recording(player.recording, player.fps, player.topic, cameras[name])
            cameras[name] = recording.mounted(cameras[name])
            if not cameras[name].odometry_topic:
                odometry = Topics.of(name, cameras[name]).odometry
                cameras[name] = cameras[name].model_copy(update={"odometry_topic": odometry})
        return cameras

    def _serve(self, pipeline: Pipeline) -> None:
        try:
            while frames := self._frames.take(pipeline.batch):
                # faulthandler waits on a C thread, so it fires even if the hang holds the GIL.
                faulthandler.dump_traceback_later(
                    self._config.detector.inference_timeout_s, exit=True
                )
                taken = (self._feeds[name].take(frame) for name, frame in frames.items())
                views = list(filter(None, taken))
                for view, observation in zip(views, pipeline.observe(views), strict=True):
                    self._feeds[view.camera].publish(observation)
                faulthandler.cancel_dump_traceback_later()
        except Exception:
            # The runtime's state is in doubt. A fresh process is safer than one that limps on.
            self.get_logger().fatal(traceback.format_exc())
            os._exit(1)

    def _statuses(self) -> Iterator[Status]:
        values: dict[str, object] = {}
        if self._models and self._pipeline:
            models, names = self._models, [each.name for each in self._pipeline.sources]
            values["sources"] = ", ".join(names)
            values["execution_provider"] = models.runner(names[-1]).provider
            values["offloaded_layers"] = (
                models.vlm.decoder.offloaded_layers if "vlm" in names else 0
            )
            if "boxes" in names:
                values["box_provider"] = models.runner("boxes").provider
        yield Status("model", values, self._failure, None if self._feeds else "not active")
        for name, feed in self._feeds.items():
            yield feed.status(self._frames.dropped[name])


if __name__ == "__main__":
    raise SystemExit(run(DetectorNode))
