"""A video's pictures, and which of them the decoder had to make up."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.frame import PictureType

from metatoken_node.recordings.images import lost_jpeg_data
from metatoken_node.types import Pixels

DAMAGED, DEPENDENT = "is damaged", "depends on a damaged one"
DROPPED = "was dropped by the damaged stream"
MOST_B_FRAMES = 16


class Picture(NamedTuple):
    frame: av.VideoFrame | None
    """None for a packet that gave no picture."""
    harm: str | None
    follows_harm: bool = False
    """Whether a packet was spoilt since the keyframe before."""


def report_damage(decoder: av.CodecContext) -> None:
    # With threads for slices, H.264's decoder does not mark a picture that it has mended.
    decoder.thread_count = 1
    if decoder.name == "hevc":  # This one never does.
        decoder.options["err_detect"] = "explode"


def as_shown(picture: av.VideoFrame, pixel_aspect: float = 1) -> Pixels:
    """As a player shows it: with square pixels, and turned or mirrored as its matrix says."""
    image = picture.to_ndarray(width=round(picture.width * pixel_aspect), format="rgb24")
    sides: Any = picture.side_data
    if matrix := sides.get("DISPLAYMATRIX"):
        across, down = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].T.tolist()
        if is_turned := abs(across[1]) > abs(across[0]):
            image = image.swapaxes(0, 1)
        image = image[
            :: -1 if down[not is_turned] < 0 else 1, :: -1 if across[is_turned] < 0 else 1
        ]
    return np.ascontiguousarray(image, np.uint8)


def pictures(packets: Iterable["av.Packet[Any]"]) -> Iterator[Picture]:
    """In the order of showing. Damage spreads to every picture up to the next sound keyframe."""
    is_tainted, run = False, list[Picture]()
    for picture in _decoded(packets):
        # B-frames are shown before the picture that they are decoded from, so they wait for it.
        run.append(picture)
        frame = picture.frame
        if frame and frame.pict_type == PictureType.B and len(run) <= MOST_B_FRAMES:
            continue
        is_tainted |= any(each.harm for each in run)
        yield from (_as_dependent(each, is_tainted) for each in run[:-1])
        is_tainted &= not (frame and frame.key_frame and not picture.harm)
        yield _as_dependent(picture, is_tainted)
        run.clear()
    is_tainted |= any(each.harm for each in run)
    yield from (_as_dependent(each, is_tainted) for each in run)


def _as_dependent(picture: Picture, is_tainted: bool) -> Picture:
    return picture._replace(harm=picture.harm or DEPENDENT) if is_tainted else picture


def _decoded(packets: Iterable["av.Packet[Any]"]) -> Iterator[Picture]:
    """With the harm that the container or the decoder reports."""
    spoilt, failed_pts, unshown, has_begun = set[int](), list[int](), 0, False
    for number, packet in enumerate(packets):
        packet.opaque = number  # The picture brings it back, and so its place in decoding order.
        is_jpeg = packet.size and packet.stream.codec_context.name == "mjpeg"
        if packet.is_corrupt or (is_jpeg and lost_jpeg_data(bytes(packet))):
            spoilt.add(number)
        unshown += packet.is_discard
        try:
            frames = packet.decode()
        except av.FFmpegError:
            frames = []
            spoilt.add(number)
            if packet.pts is not None:
                failed_pts.append(packet.pts)
            elif has_begun:
                yield Picture(None, DAMAGED)
        for frame in frames:
            assert isinstance(frame, av.VideoFrame)
            own = frame.opaque if isinstance(frame.opaque, int) else number
            # Nothing before the first sound keyframe gives a picture.
            lost = (
                sum(each < (frame.pts or 0) for each in failed_pts) if has_begun else own - unshown
            )
            yield from [Picture(None, DROPPED)] * lost
            follows_harm = min(spoilt, default=own) < own
            if frame.key_frame:
                spoilt = {each for each in spoilt if each >= own}
            harm = DEPENDENT if follows_harm and not frame.key_frame else None
            yield Picture(
                frame, DAMAGED if frame.is_corrupt or own in spoilt else harm, follows_harm
            )
            has_begun, failed_pts = True, [each for each in failed_pts if each > (frame.pts or 0)]
    yield from [Picture(None, DAMAGED)] * len(failed_pts)


def skippable(
    packets: Iterable["av.Packet[Any]"], is_wanted: Callable[[int, int], bool], longest_ns: float
) -> list[int]:
    """The times of the pictures that come before the last keyframe which decoding can start from.

    Packets are only read. Nothing is skipped past damage, a jump, or a gap of over `longest_ns`.
    """
    times_ns: list[int] = []
    keys, past_wanted = [], 0
    with suppress(av.FFmpegError):
        for packet in packets:
            is_sound = packet.size and not (packet.is_corrupt or packet.is_discard)
            if not is_sound or packet.pts is None or past_wanted > MOST_B_FRAMES:
                break
            keys += [len(times_ns)] * packet.is_keyframe
            times_ns.append(round(packet.pts * packet.time_base * 10**9))
            past_wanted += bool(past_wanted) or is_wanted(
                len(times_ns) - 1, times_ns[-1] - times_ns[0]
            )
    shown_ns = np.sort(times_ns)
    steps_ns = np.diff(shown_ns)
    regular = np.flatnonzero(np.append((steps_ns <= 0) | (steps_ns > longest_ns), True))[0]
    latest_ns = np.maximum.accumulate(times_ns)
    for key in reversed(keys if keys[:1] == [0] else []):
        # In an open group, pictures that follow a keyframe in the file are shown before it.
        if 0 < key <= regular and latest_ns[key - 1] < times_ns[key] == shown_ns[key]:
            is_ordered = (abs(np.argsort(times_ns[:key]) - np.arange(key)) <= MOST_B_FRAMES).all()
            if is_ordered and not is_wanted(key - 1, int(shown_ns[key - 1] - shown_ns[0])):
                return sorted(times_ns[:key])
    return []
