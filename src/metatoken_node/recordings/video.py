"""A video file, timed by its own timestamps."""

import logging
import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from metatoken_node.camera.regions import check_frame_limit
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.recordings.decoding import (
    DROPPED,
    Picture,
    as_shown,
    pictures,
    report_damage,
    skippable,
)
from metatoken_node.recordings.frames import Frame, Recording, cut_off

_CONTAINERS = ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts"
SUFFIXES = frozenset({*_CONTAINERS, ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"})
"""What to look for in a folder. A file that is named outright may be of any kind."""
# FFmpeg would render these kinds of text as pictures.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
_RAW_FORMAT = re.compile("h264|hevc|mp?jpeg|.*_pipe")
_SLACK_FRAMES = 3
_LARGEST_COUNTED_BYTES = 256 << 20
_MOST_DROPPED = 300
"""In one gap. Damage can also make the clock jump by hours."""
_MOST_SPANS_NAMED = 20
_log = logging.getLogger(__name__)


class VideoFile(Recording):
    def __init__(self, path: Path, fps: float | None = None) -> None:
        """`fps` times a raw stream, whose frames carry no timestamps."""
        super().__init__(path)
        with self._open() as container, naming(path):
            stream = container.streams.video[0]
            self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
            check_frame_limit(round(stream.width * max(self._pixel_aspect, 1)), stream.height)
            self._is_raw = bool(_RAW_FORMAT.fullmatch(container.format.name))
            self._is_transport = container.format.name == "mpegts"
            rate_hz = (fps if self._is_raw else None) or stream.guessed_rate or fps or 25
            self._interval_ns, self._packets = round(1e9 / rate_hz), stream.frames
            self._end_ns = _declared_end_ns(container)
            self._estimate = stream.frames or (container.duration or 0) * 1000 // self._interval_ns
            if "jpeg" in container.format.name and not fps:
                _log.warning("%s has no timestamps; assuming %g frames a second", path, rate_hz)

    @cached_property
    def frame_count(self) -> int | None:  # type: ignore[override]
        """A header also counts frames that are hidden or empty, so only a large file uses it."""
        if self.path.stat().st_size <= _LARGEST_COUNTED_BYTES:
            with self._open() as container, suppress(av.FFmpegError):
                return sum(
                    each.size > 0 and not each.is_discard for each in container.demux(video=0)
                )
        return self._estimate or None

    def __iter__(self) -> Iterator[Frame]:
        return self._frames([])

    def skipping(self, is_wanted: Callable[[int, int], bool]) -> Iterator[Frame]:
        if self._is_raw or is_wanted(0, 0):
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
                yield Frame(stamp_ns, partial(as_shown, picture, self._pixel_aspect))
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
            if frame and frame.pts is not None and frame.time_base and not self._is_raw:
                time_ns = round(frame.pts * frame.time_base * 10**9)
                # Where files were joined, the next one's clock may start earlier.
                if start_ns is None or (frame.key_frame and time_ns - start_ns <= last_ns):
                    start_ns = time_ns - stamp_ns
                stamp_ns = max(time_ns - start_ns, 0)
            # In a sound stream a gap is the camera's own: phones vary their rate.
            if picture.harm or picture.follows_harm or was_harmed:
                steps = min(round((stamp_ns - last_ns) / self._interval_ns), _MOST_DROPPED + 1)
                for step in range(1, steps):
                    yield last_ns + step * self._interval_ns, Picture(None, DROPPED)
            yield stamp_ns, picture
            was_harmed = bool(picture.harm)

    def _demuxed(self) -> Iterator["av.Packet[Any]"]:
        with self._open() as container:
            stream, count, end_ns = container.streams.video[0], 0, 0
            report_damage(stream.codec_context)
            stream.codec_context.copy_opaque = True
            packets = container.demux(stream)
            try:
                for packet in self._joined(packets) if self._is_transport else packets:
                    if packet.size and not packet.is_corrupt:
                        ticks = max(packet.pts or 0, packet.dts or 0)
                        length_ns = max(_in_ns(packet.duration, stream), self._interval_ns)
                        count, end_ns = count + 1, max(end_ns, _in_ns(ticks, stream) + length_ns)
                    yield packet
            except av.FFmpegError:
                self.damage.report(cut_off(self.path))
                (flush := av.Packet()).stream = stream
                yield flush
        # A header may count frames that were dropped or trimmed, so the time must fall short too.
        slack_ns = (0.5 if self._packets else _SLACK_FRAMES) * self._interval_ns
        if not 0 < self._packets <= count and end_ns + slack_ns < self._end_ns:
            self.damage.report(cut_off(self.path))

    def _joined(self, packets: Iterator["av.Packet[Any]"]) -> Iterator["av.Packet[Any]"]:
        """Where two streams were joined, FFmpeg marks one of the two packets before as spoilt."""
        held: deque[av.Packet[Any]] = deque()
        for packet in packets:
            if packet.is_keyframe and held and packet.dts is not None and held[-1].dts is not None:
                steps = _in_ns(packet.dts - held[-1].dts, packet.stream) / self._interval_ns
                # Only H.264's decoder is sure to notice if the packet is spoilt after all.
                is_seamless = steps < 1.5 and packet.stream.codec_context.name == "h264"
                if is_seamless or not 0 < steps <= _MOST_DROPPED:
                    for each in held:
                        each.is_corrupt = False
            held.append(packet)
            if len(held) > 2:
                yield held.popleft()
        yield from held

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


def _declared_end_ns(container: InputContainer) -> int:
    """0 where the file does not say. A transport stream's length is only measured."""
    stream = container.streams.video[0]
    if stream.frames:
        is_avi = container.format.name == "avi"  # FFmpeg shortens the duration of one that is cut.
        return _in_ns(
            stream.frames if is_avi else (stream.start_time or 0) + (stream.duration or 0), stream
        )
    # Sound or subtitles may go on after the last picture.
    is_told = len(container.streams) == 1 and container.format.name != "mpegts"
    return (container.duration or 0) * 1000 * is_told


def _in_ns(ticks: int | None, stream: av.stream.Stream) -> int:
    return round((ticks or 0) * (stream.time_base or 0) * 10**9)
