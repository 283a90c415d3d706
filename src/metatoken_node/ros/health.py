"""A probe for container runtimes: exits 0 once every camera has a verdict from a fresh image."""

import time
from functools import partial
from typing import Any

from metatoken_msgs import msg
from rclpy.node import Node

from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.topics import QUEUE, Topics
from metatoken_node.ros.parameters import NODE_OPTIONS, declare_config
from metatoken_node.ros.process import every, run

_DISCOVERY_S = 3.0


class HealthProbe(Node):
    def __init__(self) -> None:
        super().__init__("metatoken_health", **NODE_OPTIONS)
        config = declare_config(self)
        self._silent = set(config.cameras)
        self._until_s = time.monotonic() + _DISCOVERY_S + config.filter.deadline_s
        for name, camera in config.cameras.items():
            topic, heard = Topics.of(name, camera).verdicts, partial(self._on_verdicts, name)
            self.create_subscription(msg.RegionVerdictArray, topic, heard, QUEUE)
        every(self, 0.1, self._check)

    def _on_verdicts(self, name: str, verdicts: Any) -> None:
        if all(region.changed_by != "watchdog" for region in verdicts.regions):
            self._silent.discard(name)

    def _check(self) -> None:
        if not self._silent:
            raise SystemExit(0)
        if time.monotonic() > self._until_s:
            raise MetaTokenError(f"no fresh verdicts for {', '.join(sorted(self._silent))}")


if __name__ == "__main__":
    raise SystemExit(run(HealthProbe))
