"""H.264 and H.265 that come a picture a message. Every message must be given, wanted or not."""

import heapq
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Generic, TypeVar, cast

import av
from av.video.frame import PictureType

from metatoken_node.camera.regions import LARGEST_SIDE_PX
from metatoken_node.recordings.decoding import MOST_B_FRAMES, as_shown, report_damage
from metatoken_node.recordings.frames import Frame
from metatoken_node.recordings.nal import H264Headers, hevc_traits

Tag = TypeVar("Tag")
_CODECS = {"h264": "[hx].?264|avc", "hevc": "[hx].?265|hevc"}
_LARGEST_HEADER_BYTES = 1 << 16


def codec_of(description: str) -> str | None:
    """From a codec's name or an encoder's, such as `h265` or `libx264`."""
    return next(
        (name for name, forms in _CODECS.items() if re.search(forms, description, re.I)), None
    )


class PacketDecoder(Generic[Tag]):
    """Gives a frame for each picture, in the order of showing, with the tag that came with it.

    From any loss or damage to the next keyframe, frames are lost rather than made up.
    """

    def __init__(self, codec: str) -> None:
        self._decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
        report_damage(self._decoder)
        self._decoder.options["max_pixels"] = str(LARGEST_SIDE_PX**2)
        self._traits = H264Headers().traits if codec == "h264" else hevc_traits
        self._numbers, self._headers, self._has_begun = count(), b"", False
        self._unshown: dict[int, int] = {}
        # Senders stamp in the order of showing or of sending, so stamps are given out in order.
        self._stamps: list[tuple[int, int, Tag]] = []

    def push(
        self, data: bytes, stamp_ns: int, tag: Tag, follows_loss: bool = False
    ) -> list[tuple[Frame, Tag]]:
        traits = self._traits(data)
        shown = self.flush() if follows_loss or traits.follows_gap else []
        if not traits.has_picture and data.startswith((b"\0\0\1", b"\0\0\0\1")):
            self._headers = (self._headers + data)[-_LARGEST_HEADER_BYTES:]
            return shown
        if not (traits.has_picture and (self._has_begun or traits.is_entry)):
            why = (
                "waits for a keyframe" if traits.has_picture else "holds no picture in Annex B form"
            )
            return [*shown, *self.flush(), (Frame.lost(stamp_ns, f"the video {why}"), tag)]
        packet, self._headers, self._has_begun = av.Packet(self._headers + data), b"", True
        packet.pts = number = next(self._numbers)
        self._unshown[number] = stamp_ns
        heapq.heappush(self._stamps, (stamp_ns, number, tag))
        try:
            pictures = self._decoder.decode(packet)
        except av.FFmpegError:
            return shown + self._restart()
        if any(each.is_corrupt for each in pictures) or len(self._unshown) > 2 * MOST_B_FRAMES:
            return shown + self._restart()
        return shown + [frame for each in pictures for frame in self._show(each)]

    def flush(self) -> list[tuple[Frame, Tag]]:
        """The pictures that the decoder still holds. It then waits for a keyframe."""
        pictures = []
        with suppress(av.FFmpegError):
            pictures = self._decoder.decode(None) if self._unshown else []
        sound = [] if any(each.is_corrupt for each in pictures) else pictures
        return [frame for each in sound for frame in self._show(each)] + self._restart()

    def _restart(self) -> list[tuple[Frame, Tag]]:
        if self._has_begun:
            self._decoder.flush_buffers()
        self._has_begun = False
        return list(map(self._lose, list(self._unshown)))

    def _show(self, picture: av.VideoFrame) -> Iterator[tuple[Frame, Tag]]:
        if (own := picture.pts) is None or own not in self._unshown:
            return
        own_ns = self._unshown.pop(own)
        if picture.pict_type != PictureType.B:
            passed = [at for at, stamp_ns in self._unshown.items() if at < own or stamp_ns < own_ns]
            yield from map(self._lose, passed)
        stamp_ns, _, tag = heapq.heappop(self._stamps)
        yield Frame(stamp_ns, partial(as_shown, picture)), tag

    def _lose(self, number: int) -> tuple[Frame, Tag]:
        del self._unshown[number]
        stamp_ns, _, tag = heapq.heappop(self._stamps)
        return Frame.lost(stamp_ns, "the video is damaged"), tag
