"""Damage that a decoder would paper over."""

import av
import numpy as np
import pytest
from containers import encoded

from metatoken_node.errors import CorruptImageError
from metatoken_node.recordings import open_recording
from metatoken_node.recordings.images import decode_image

_TS_BYTES = 188


def write(path, images, codec="h264", **options):
    """Gives where each packet lies, in decoding order. A keyframe comes every ten frames."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 10, options={"sc_threshold": "0", **options})
        stream.height, stream.width = images[0].shape[:2]
        stream.codec_context.gop_size, stream.codec_context.thread_count = 10, 1
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
    with av.open(path) as container:
        return [(each.pos, each.size) for each in container.demux(video=0) if each.size]


def without(path, start, end):
    data = path.read_bytes()
    path.write_bytes(data[:start] + data[end:])


def lost(recording):
    frames = list(recording)
    assert [each.stamp_ns for each in frames] == [index * 10**8 for index in range(30)]
    return [index for index, each in enumerate(frames) if each.image is None]


@pytest.fixture(scope="module")
def images(streets):
    return (streets * 2)[:30]


def test_a_jpeg_that_is_cut_and_closed_again_is_refused(street):
    file = encoded(street, "JPEG")
    with pytest.raises(CorruptImageError, match="premature end"):
        decode_image(file[: len(file) * 45 // 100] + b"\xff\xd9")


def test_a_webcams_padding_is_no_damage(street):
    file = encoded(street, "JPEG")
    assert np.array_equal(decode_image(file[:-2] + bytes(40) + file[-2:]), decode_image(file))


def test_a_cut_picture_in_motion_jpeg_spoils_only_itself(images, tmp_path):
    start, size = write(path := tmp_path / "a.avi", images, "mjpeg")[5]
    data = bytearray(path.read_bytes())
    data[start + size // 2 : start + size // 2 + 2] = b"\xff\xd9"
    path.write_bytes(data)
    assert lost(open_recording(path)) == [5]


def test_all_that_depend_on_a_damaged_keyframe_are_lost_up_to_the_next(images, tmp_path):
    start, _ = write(path := tmp_path / "a.ts", images, bf="0")[10]
    without(path, start + 3 * _TS_BYTES, start + 5 * _TS_BYTES)
    assert set(range(10, 20)) <= set(lost(recording := open_recording(path))) <= set(range(9, 20))
    assert "to 19" in recording.damage[0]


def test_frames_that_the_stream_drops_are_counted_and_named(images, tmp_path):
    packets = write(path := tmp_path / "a.ts", images, bf="0")
    without(path, packets[12][0], packets[16][0])
    assert set(range(12, 20)) <= set(lost(recording := open_recording(path))) <= set(range(10, 20))
    assert "dropped frames (4): 12 to 15" in recording.damage[-1]


def test_frames_before_the_first_sound_keyframe_keep_their_places(images, tmp_path):
    packets = write(path := tmp_path / "a.ts", images, bf="0")
    without(path, packets[0][0], packets[1][0])
    assert [each.image is None for each in open_recording(path)] == [True] * 9 + [False] * 20


@pytest.mark.parametrize("packet", range(1, 24, 3))
def test_with_b_frames_no_altered_picture_is_passed_as_sound(images, tmp_path, packet):
    start, _ = write(path := tmp_path / "a.ts", images, bf="3", b_strategy="0")[packet]
    sound = [each.image for each in open_recording(path)]
    without(path, start + _TS_BYTES, start + 2 * _TS_BYTES)
    kept = {each.stamp_ns: each.image for each in open_recording(path) if each.image is not None}
    assert 10 <= len(kept) < 30
    assert all(np.array_equal(image, sound[stamp // 10**8]) for stamp, image in kept.items())
