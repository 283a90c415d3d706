"""Run a node as a process that ends promptly and cleanly."""

import logging
import os
import re
import signal
import threading
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from metatoken_node.errors import MetaTokenError
from metatoken_node.system.files import as_text, discard_unfinished

_SHUTDOWN_S = 2.0
_LISTS = (
    "A list in a ROS parameter file cannot mix whole numbers with others, or hold lists. "
    'Write [0.0, 0.5, 1.0, 1.0], or for a region "0, 0.5, 1, 1" in quotes'
)


def run(make_node: Callable[[], Node]) -> int:
    """Spin until a signal comes or a callback raises SystemExit."""
    stopping = threading.Event()

    def stop(*_: object) -> None:
        stopping.set()
        last_resort = threading.Timer(_SHUTDOWN_S, _exit_now)
        last_resort.daemon = True
        last_resort.start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    logger = get_logger("metatoken")
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except rclpy_implementation.RCLError as error:
        is_about_a_list = re.search("same type|sequence", str(error), re.IGNORECASE)
        logger.fatal(f"{_LISTS} ({error})" if is_about_a_list else str(error))
        return 1
    library = logging.getLogger("metatoken_node")
    library.addHandler(_ToRos(logger))
    library.setLevel(logging.INFO)
    node = None
    try:
        executor = SingleThreadedExecutor()
        executor.add_node(node := make_node())
        while not stopping.is_set():
            try:
                executor.spin_once(timeout_sec=0.1)
            except rclpy_implementation.RCLError as error:
                # rclpy raises this when a client asks for a lifecycle transition out of turn.
                logger.error(str(error))
    except (MetaTokenError, OSError) as error:
        logger.fatal(as_text(str(error)))
        return 1
    finally:
        if node:
            node.destroy_node()
        rclpy.try_shutdown()
    return 0


def _exit_now() -> None:
    """A download, a conversion or an inference cannot be interrupted."""
    discard_unfinished()
    os._exit(0)


def every(node: Node, period_s: float, callback: Callable[[], object]) -> Any:
    """A timer on the steady clock, which runs on when simulated time stops or jumps."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class _ToRos(logging.Handler):
    def __init__(self, logger: Any) -> None:
        super().__init__()
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._logger.warning(as_text(self.format(record)))
        else:
            self._logger.info(as_text(record.getMessage()))
