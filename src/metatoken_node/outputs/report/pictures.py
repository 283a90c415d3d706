"""The report's frames, as short videos. An hour of still images would take gigabytes."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from metatoken_node.types import Pixels

OPENING, CLOSING = '<script type="text/plain" class="video">', "</script>\n"
_BUDGET_BYTES = 100 << 20
_FRAME_BYTES = (700, 24_000)
_AN_HOUR_OF_FRAMES = 36_000
_RATE_HZ = 10  # page.js seeks by it.


class ClipEncoder:
    """VP9, which browsers play even when they are built without licensed codecs."""

    def __init__(self, frame_count: int | None) -> None:
        share = _BUDGET_BYTES // (frame_count or _AN_HOUR_OF_FRAMES)
        self._frame_bytes = int(np.clip(share, *_FRAME_BYTES))
        self._side_px = 960 if self._frame_bytes > 2500 else 640
        self._container: Any = None

    def add(self, image: Pixels) -> None:
        if not self._container:
            self._open(*image.shape[1::-1])
        frame = av.VideoFrame.from_ndarray(image, format="rgb24")
        self._container.mux(self._stream.encode(frame))

    def clips(self) -> Iterator[str]:
        """Each step ends the clip of the images added since the last, and gives it in base64."""
        while True:
            self._container.mux(self._stream.encode())
            self._container.close()
            self._container = None
            yield base64.b64encode(self._file.getvalue()).decode()

    def _open(self, width_px: int, height_px: int) -> None:
        self._file = io.BytesIO()
        self._container = av.open(self._file, "w", format="webm")
        options = {"deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0", "threads": "1"}
        self._stream = stream = self._container.add_stream("libvpx-vp9", _RATE_HZ, options)
        scale = min(self._side_px / max(width_px, height_px), 1)
        stream.width, stream.height = (
            max(int(side * scale) // 2, 1) * 2 for side in (width_px, height_px)
        )
        stream.bit_rate = self._frame_bytes * 8 * _RATE_HZ
        stream.pix_fmt = "yuv420p"


def saved_clips(report: Path) -> Iterator[str]:
    """The clips of an earlier report, if there is one."""
    if report.is_file():
        with report.open(encoding="utf-8", errors="replace") as lines:
            for line in lines:
                if line.startswith(OPENING) and line.endswith(CLOSING):
                    yield line[len(OPENING) : -len(CLOSING)].replace("<", "")
