"""One topic's image messages as frames, whether each is a picture or a packet of video."""

from dataclasses import replace
from functools import partial
from typing import Any, Generic

from metatoken_node.messages.cameras import RAW_KINDS
from metatoken_node.recordings.frames import Frame
from metatoken_node.recordings.packets import PacketDecoder, Tag, codec_of
from metatoken_node.recordings.ros_images import compressed_pixels, is_plain_file, raw_pixels


class TopicFrames(Generic[Tag]):
    def __init__(self, kind: str) -> None:
        self._is_raw, self._codec = kind in RAW_KINDS, ""
        self._video: PacketDecoder[Tag] | None = None

    def push(
        self, message: Any, stamp_ns: int, tag: Tag, follows_loss: bool = False
    ) -> list[tuple[Frame, Tag]]:
        """`message` is None if it is damaged. Video may give its frames a little later."""
        if message is None:
            return [*self.flush(), (Frame.lost(stamp_ns, "it is damaged"), tag)]
        if self._is_raw:
            return [(Frame(stamp_ns, partial(raw_pixels, message)), tag)]
        if not (codec := codec_of(message.format)):
            frame = Frame(stamp_ns, partial(compressed_pixels, message))
            stored = partial(bytes, message.data) if is_plain_file(message) else None
            return [*self.flush(), (replace(frame, stored=stored), tag)]
        earlier = [] if codec == self._codec else self.flush()
        if codec != self._codec or not self._video:
            self._codec, self._video = codec, PacketDecoder(codec)
        return earlier + self._video.push(bytes(message.data), stamp_ns, tag, follows_loss)

    def flush(self) -> list[tuple[Frame, Tag]]:
        return self._video.flush() if self._video else []
