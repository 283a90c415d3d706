"""A video file, timed by its own timestamps."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from metatoken_node.camera.regions import check_frame_limit
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.recordings.decoding import DROPPED, Picture, pictures, skippable
from metatoken_node.recordings.frames import Frame, Recording, cut_off
from metatoken_node.types import Pixels

SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".h264"})
"""What to look for in a folder. A file that is named outright may be of any kind."""
# FFmpeg would render these kinds of text as pictures.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_SLACK_FRAMES = 3
_MOST_DROPPED = 300
"""In one gap. Damage can also make the clock jump by hours."""
_MOST_SPANS_NAMED = 20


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
        return self._frames([])

    def skipping(self, is_wanted: Callable[[int, int], bool]) -> Iterator[Frame]:
        if is_wanted(0, 0):
            return iter(self)
        with self._open() as container:
            # Without an index, a gap may be frames that were lost, which only decoding numbers.
            longest_ns = math.inf if self._packets else 1.5 * self._interval_ns
            return self._frames(skippable(container.demux(video=0), is_wanted, longest_ns))

    def _frames(self, skipped_ns: Sequence[int]) -> Iterator[Frame]:
        """`skipped_ns` are the stream's own times of the first frames, which are not decoded."""
        for time_ns in skipped_ns:
            yield Frame.lost(time_ns - skipped_ns[0], f"{self.path}: a frame was skipped")
        harmed: dict[str, list[int]] = {"damaged": [], "dropped": []}
        timed = enumerate(self._timed(skipped_ns), len(skipped_ns))
        for number, (stamp_ns, (picture, harm, _)) in timed:
            if picture and not harm:
                yield Frame(stamp_ns, partial(_upright, picture))
            else:
                harmed["damaged" if picture else "dropped"].append(number)
                yield Frame.lost(stamp_ns, f"{self.path}: frame {number} {harm}")
        for what, numbers in harmed.items():
            if numbers:
                self.damage.report(
                    f"{self.path}: {what} frames ({len(numbers)}): {_spans(numbers)}"
                )

    def _timed(self, skipped_ns: Sequence[int]) -> Iterator[tuple[int, Picture]]:
        stamp_ns, start_ns, was_harmed = -self._interval_ns, None, False
        if skipped_ns:
            stamp_ns, start_ns = skipped_ns[-1] - skipped_ns[0], skipped_ns[0]
        for picture in pictures(islice(self._demuxed(), len(skipped_ns), None)):
            last_ns, stamp_ns, frame = stamp_ns, stamp_ns + self._interval_ns, picture.frame
            if frame and frame.pts is not None and frame.time_base:
                time_ns = round(frame.pts * frame.time_base * 10**9)
                start_ns = time_ns - stamp_ns if start_ns is None else start_ns
                stamp_ns = max(time_ns - start_ns, 0)
            # In a sound stream a gap is the camera's own: phones vary their rate.
            if picture.harm or picture.follows_harm or was_harmed:
                steps = min(round((stamp_ns - last_ns) / self._interval_ns), _MOST_DROPPED + 1)
                for step in range(1, steps):
                    yield last_ns + step * self._interval_ns, Picture(None, DROPPED)
            yield stamp_ns, picture
            was_harmed = bool(picture.harm)
        end_ns = stamp_ns + (start_ns or 0) + _SLACK_FRAMES * self._interval_ns
        if not self._packets and end_ns < self._duration_ns:
            self.damage.report(cut_off(self.path))

    def _demuxed(self) -> Iterator["av.Packet[Any]"]:
        with self._open() as container:
            stream, count = container.streams.video[0], 0
            # With threads for slices, H.264's decoder does not mark a picture that it has mended.
            decoder = stream.codec_context
            decoder.thread_count, decoder.copy_opaque = 1, True
            if decoder.name == "hevc":  # This one never does.
                decoder.options["err_detect"] = "explode"
            try:
                for packet in container.demux(stream):
                    count += bool(packet.size) and not packet.is_corrupt
                    yield packet
            except av.FFmpegError:
                self.damage.report(cut_off(self.path))
                (flush := av.Packet()).stream = stream
                yield flush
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


def _spans(numbers: Sequence[int]) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    named = [f"{each[0]} to {each[-1]}" if len(each) > 1 else f"{each[0]}" for each in runs]
    return ", ".join(named[:_MOST_SPANS_NAMED]) + ", and more" * (len(named) > _MOST_SPANS_NAMED)


def _upright(picture: av.VideoFrame) -> Pixels:
    turned = np.rot90(picture.to_ndarray(format="rgb24"), round(picture.rotation / 90))
    return np.ascontiguousarray(turned, np.uint8)
