"""The detector node: images in, observations out, for several cameras from one pair of models."""

import faulthandler
import os
import threading
import traceback
from collections.abc import Iterator
from typing import Any

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.live.pipeline import LivePipeline
from metatoken_node.messages.topics import Topics
from metatoken_node.recordings import open_recording
from metatoken_node.ros.camera_feed import CameraFeed
from metatoken_node.ros.diagnostics import Status, publish_diagnostics
from metatoken_node.ros.parameters import NODE_OPTIONS, declare_config
from metatoken_node.ros.process import run
from metatoken_node.runtime.providers import is_set_up_for_gpu
from metatoken_node.sources.evidence import on_the_cpu

_POLL_S = 0.002


class DetectorNode(LifecycleNode):
    """Configuring loads the models, and activating subscribes to the cameras."""

    def __init__(self) -> None:
        super().__init__("metatoken_detector", **NODE_OPTIONS)
        self._config = declare_config(self)
        self._live: LivePipeline | None = None
        self._feeds: dict[str, CameraFeed] = {}
        self._stopping = threading.Event()
        self._inference: threading.Thread | None = None
        self._failure: str | None = None
        self._expects_gpu = is_set_up_for_gpu(self._config.model)
        publish_diagnostics(self, self._statuses)
        if self._config.detector.autostart:
            if self.trigger_configure() != TransitionCallbackReturn.SUCCESS:
                raise MetaTokenError("the detector cannot start")
            self.trigger_activate()

    def on_configure(self, _state: Any) -> Any:
        try:
            config = self._config.model_copy(update={"cameras": self._mounted_cameras()})
            player = config.player
            self._live = LivePipeline(config, bool(player.recording) and player.lock_step)
        except Exception as error:  # rclpy would swallow it without a word.
            is_for_users = isinstance(error, MetaTokenError | OSError)
            self._failure = str(error) if is_for_users else traceback.format_exc()
            self.get_logger().error(self._failure)
            self.on_cleanup(None)
            return TransitionCallbackReturn.FAILURE
        self._failure = None
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _state: Any) -> Any:
        assert self._live
        self._stopping.clear()
        self._live.forget()
        cameras = self._live.pipeline.cameras
        self._feeds = {name: CameraFeed(self, each) for name, each in cameras.items()}
        self._inference = threading.Thread(
            target=self._serve, args=[self._live], name="inference", daemon=True
        )
        self._inference.start()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _state: Any) -> Any:
        self._stopping.set()
        if self._inference:
            self._inference.join()
        while self._feeds:
            self._feeds.popitem()[1].close()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, _state: Any) -> Any:
        if self._live:
            self._live.close()
        self._live = None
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

    def _serve(self, live: LivePipeline) -> None:
        try:
            had_work = True
            while not self._stopping.wait(0 if had_work else _POLL_S):
                turns = [self._take_turn(live, name, not had_work) for name in self._feeds]
                had_work = any(turns)
        except Exception:
            # The runtime's state is in doubt. A fresh process is safer than one that limps on.
            self.get_logger().fatal(traceback.format_exc())
            os._exit(1)

    def _take_turn(self, live: LivePipeline, camera: str, was_idle: bool) -> bool:
        """Whether the camera had a frame for us."""
        feed = self._feeds[camera]
        shot = feed.newest() if live.wants(camera) else None
        if earlier := live.finished(camera, is_overtaken=bool(shot)):
            feed.publish(earlier)
        if shot and (view := feed.view(shot)):
            # faulthandler waits on a C thread, so it fires even if the hang holds the GIL.
            faulthandler.dump_traceback_later(self._config.detector.inference_timeout_s, exit=True)
            live.offer(view, was_idle)
            faulthandler.cancel_dump_traceback_later()
            if observation := live.finished(camera):
                feed.publish(observation)
        return bool(shot)

    def _statuses(self) -> Iterator[Status]:
        values: dict[str, object] = {}
        error = self._failure
        if live := self._live:
            hardware = {name: each.hardware for name, each in live.pipeline.sources.items()}
            last = list(hardware.values())[-1]
            values["sources"] = ", ".join(hardware)
            values["execution_provider"] = last.provider
            values["offloaded_layers"] = last.offloaded_layers
            if "boxes" in hardware:
                values["box_provider"] = hardware["boxes"].provider
            if live.vlm:
                values |= {"vlm_pass_s": live.vlm.pass_s, "vlm_restarts": live.vlm.restarts}
                error = live.vlm.fault and f"the language model failed: {live.vlm.fault}"
            if self._expects_gpu and (parts := on_the_cpu(hardware)):
                error = error or f"set up for a GPU, but on the CPU: {', '.join(parts)}"
        yield Status("model", values, error, None if self._feeds else "not active")
        for feed in self._feeds.values():
            yield feed.status()


if __name__ == "__main__":
    raise SystemExit(run(DetectorNode))
