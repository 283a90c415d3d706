"""/diagnostics"""

import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from metatoken_node.messages.topics import QUEUE
from metatoken_node.ros.process import every

_PERIOD_S = 0.5
_RATE_EVENTS = 20
_FAULT_SHOWN_S = 2.0


@dataclass(frozen=True)
class Status:
    subject: str
    values: dict[str, object] = field(default_factory=dict)
    error: str | None = None
    warning: str | None = None


class Rate:
    def __init__(self) -> None:
        self._ticks: deque[tuple[float, int]] = deque(maxlen=_RATE_EVENTS)

    def tick(self, count: int = 1) -> None:
        """`count` is how many there have been since the last tick."""
        self._ticks.append((time.monotonic(), count))

    @property
    def hz(self) -> float:
        """Falls towards 0 when the ticks stop."""
        if len(ticks := list(self._ticks)) < 2:
            return 0.0
        counts = [count for _, count in ticks[1:]]
        return (sum(counts) + counts[-1] / 2) / (time.monotonic() - ticks[0][0])


class RecentFault:
    """Keeps a fault on show for a while, so that one bad frame between reports is not missed."""

    def __init__(self) -> None:
        self._fault = "", 0.0

    def report(self, text: str) -> None:
        self._fault = text, time.monotonic() + _FAULT_SHOWN_S

    @property
    def text(self) -> str | None:
        text, until_s = self._fault
        return text if time.monotonic() < until_s else None


def publish_diagnostics(node: Node, statuses: Callable[[], Iterable[Status]]) -> None:
    """Report twice a second, and log each change of level."""
    publisher = node.create_publisher(DiagnosticArray, "/diagnostics", QUEUE)
    levels: dict[str, bytes] = {}

    def publish() -> None:
        message = DiagnosticArray()
        message.header.stamp = node.get_clock().now().to_msg()
        for status in statuses():
            entry = _status_message(node.get_fully_qualified_name().lstrip("/"), status)
            message.status.append(entry)
            if levels.get(status.subject, DiagnosticStatus.OK) != entry.level:
                node.get_logger().warning(f"{status.subject}: {entry.message}")
            levels[status.subject] = entry.level
        publisher.publish(message)

    every(node, _PERIOD_S, publish)


def _status_message(node_name: str, status: Status) -> DiagnosticStatus:
    milder = DiagnosticStatus.WARN if status.warning else DiagnosticStatus.OK
    return DiagnosticStatus(
        name=f"{node_name}: {status.subject}",
        hardware_id=status.subject,
        level=DiagnosticStatus.ERROR if status.error else milder,
        message=status.error or status.warning or "ok",
        values=[
            KeyValue(key=key, value=f"{value:.3f}" if isinstance(value, float) else str(value))
            for key, value in status.values.items()
        ],
    )
