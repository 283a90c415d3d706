"""An H.264 video that plays at the recording's own pace."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from metatoken_node.outputs.annotation import draw_result
from metatoken_node.outputs.drawing import Canvas
from metatoken_node.outputs.report.pictures import ClipEncoder
from metatoken_node.outputs.steps import Step
from metatoken_node.types import FrameResult, Pixels

_TICK = Fraction(1, 1000)
_LONGEST_GAP_MS = 2000


class VideoWriter:
    def __init__(self, path: Path) -> None:
        self._container = av.open(path.absolute(), "w")
        # One thread and a light preset leave the cores, and the memory, to the model.
        options = {"preset": "superfast", "crf": "23", "threads": "1", "bf": "0"}
        self._stream = self._container.add_stream("h264", options=options)
        self._stream.pix_fmt = "yuv420p"
        self._stream.codec_context.time_base = self._stream.time_base = _TICK
        self._last_stamp_ms: int | None = None
        self._ticks = 0

    def write(self, image: Pixels, stamp_ns: int) -> None:
        """The first image sets the size; later ones are scaled to it."""
        stamp_ms = round(stamp_ns / 1e6)
        if self._last_stamp_ms is None:
            self._stream.height, self._stream.width = image.shape[:2]
        else:
            self._ticks += min(max(stamp_ms - self._last_stamp_ms, 1), _LONGEST_GAP_MS)
        self._last_stamp_ms = stamp_ms
        frame = av.VideoFrame.from_ndarray(image, format="rgb24")
        frame.pts, frame.time_base = self._ticks, _TICK
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        if self._last_stamp_ms is not None:
            self._container.mux(self._stream.encode())
        self._container.close()


class Pictures:
    """The annotated video, and the report's plain one. They share one resizing."""

    def __init__(self, path: Path, clips: ClipEncoder) -> None:
        self._video, self._clips = VideoWriter(path), clips
        self._beside = ThreadPoolExecutor(1, "clips")
        self._start_ns: int | None = None

    def write(self, step: Step, result: FrameResult) -> None:
        width, height = step.observation.size if any(step.observation.size) else (1280, 720)
        canvas = Canvas(
            np.zeros((height, width, 3), np.uint8) if step.image is None else step.image
        )
        # The models are idle until both are done, so each encoder has a core.
        added = self._beside.submit(self._clips.add, canvas.pixels.copy())
        self._start_ns = step.stamp_ns if self._start_ns is None else self._start_ns
        when = f"{(step.stamp_ns - self._start_ns) / 1e9:.1f} s, frame {step.number}"
        self._video.write(draw_result(canvas, result, step.observation, when), result.stamp_ns)
        added.result()

    def close(self) -> None:
        self._beside.shutdown()
        self._video.close()
