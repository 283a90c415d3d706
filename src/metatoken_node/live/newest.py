"""Share one model between cameras: fairly, and newest frame first."""

import threading
from typing import Generic, TypeVar

Item = TypeVar("Item")


class NewestFrames(Generic[Item]):
    """Holds one frame for each camera. A newer frame takes the older one's place in the queue."""

    def __init__(self) -> None:
        self._waiting: dict[str, Item] = {}
        self._changed = threading.Condition()
        self._is_closed = False

    def put(self, camera: str, frame: Item) -> None:
        with self._changed:
            self._waiting[camera] = frame
            self._changed.notify()

    def take(self, most: int = 1) -> dict[str, Item]:
        """Wait for frames, and give those of the cameras that waited longest; none once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_closed)
            cameras = [] if self._is_closed else list(self._waiting)[:most]
            return {camera: self._waiting.pop(camera) for camera in cameras}

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
