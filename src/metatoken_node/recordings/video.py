"""A video file, timed by its own timestamps."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from metatoken_node.camera.regions import check_frame_limit
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.recordings.frames import Frame, Recording, cut_off
from metatoken_node.types import Pixels

SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".h264"})
"""What to look for in a folder. A file that is named outright may be of any kind."""
# FFmpeg would render these kinds of text as pictures.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_SLACK_FRAMES = 3


class VideoFile(Recording):
    def __init__(self, path: Path, fps: float | None = None) -> None:
        """`fps` times a raw stream, whose frames carry no timestamps."""
        super().__init__(path)
        with self._open() as container, naming(path):
            stream = container.streams.video[0]
            check_frame_limit(stream.width, stream.height)
            self._interval_ns = round(1e9 / (fps or stream.guessed_rate or 25))
            # Sound may go on after the last picture.
            self._duration_ns = 0 if container.streams.audio else (container.duration or 0) * 1000
            self._packets = stream.frames
            self.frame_count = stream.frames or self._duration_ns // self._interval_ns or None

    def __iter__(self) -> Iterator[Frame]:
        stamp_ns, start_ns = -self._interval_ns, None
        for number, picture in enumerate(self._pictures()):
            stamp_ns += self._interval_ns
            if picture is not None and picture.pts is not None and picture.time_base:
                time_ns = round(picture.pts * picture.time_base * 10**9)
                start_ns = time_ns - stamp_ns if start_ns is None else start_ns
                stamp_ns = max(time_ns - start_ns, 0)
            if picture is None or picture.is_corrupt:
                yield Frame.lost(stamp_ns, f"{self.path}: frame {number} is damaged")
            else:
                yield Frame(stamp_ns, partial(_upright, picture))
        end_ns = stamp_ns + (start_ns or 0) + _SLACK_FRAMES * self._interval_ns
        if not self._packets and end_ns < self._duration_ns:
            self.damage.report(cut_off(self.path))

    def _pictures(self) -> Iterator[av.VideoFrame | None]:
        """None stands for a packet that cannot be decoded."""
        with self._open() as container:
            stream, count = container.streams.video[0], 0
            try:
                for packet in container.demux(stream):
                    count += bool(packet.size) and not packet.is_corrupt
                    try:
                        yield from packet.decode()
                    except av.FFmpegError:
                        yield None
            except av.FFmpegError:
                self.damage.report(cut_off(self.path))
                yield from stream.decode()
            if count < self._packets:
                self.damage.report(cut_off(self.path))

    def _open(self) -> InputContainer:
        path = self.path
        try:
            # A playlist in disguise must not send FFmpeg to the network.
            options = {"protocol_whitelist": "file"}
            container = av.open(path.absolute(), options=options, metadata_errors="replace")
        except av.FFmpegError as error:
            with path.open("rb") as file:
                is_mp4 = file.read(8)[4:] == b"ftyp"
            cause = "an MP4 that is cut off has lost its index" if is_mp4 else error.strerror
            raise MetaTokenError(f"{path}: not a readable video ({cause})") from None
        streams = container.streams.video
        if not (streams and streams[0].codec_context) or container.format.name in _TEXT_FORMATS:
            container.close()
            raise MetaTokenError(f"{path}: not a readable video (it has no video stream)")
        return container


def _upright(picture: av.VideoFrame) -> Pixels:
    turned = np.rot90(picture.to_ndarray(format="rgb24"), round(picture.rotation / 90))
    return np.ascontiguousarray(turned, np.uint8)
