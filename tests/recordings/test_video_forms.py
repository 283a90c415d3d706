"""Videos as cameras, phones and editors leave them."""

from fractions import Fraction

import av
import numpy as np
import pytest
from containers import contents, cut, encoded, number_of, numbered, specks

from metatoken_node.recordings import open_recording


def write(path, images, times=None, codec="libx264", prepare=lambda stream: None):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=10, options={"x265-params": "log-level=none"})
        stream.height, stream.width = images[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        prepare(stream)
        for image, pts in zip(images, times or range(len(images)), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts = pts
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def summary(path, **options):
    times, images, damage = contents(path, **options)
    assert not damage
    assert open_recording(path, **options).frame_count == len(times)
    return [each // 10**8 for each in times], list(map(number_of, images))


@pytest.mark.parametrize(
    ("codec", "second"), [("libx264", 10), ("libx264", 600), ("libx264", 606), ("libx265", 10)]
)
def test_joined_transport_streams_play_on(tmp_path, codec, second):
    images, parts = numbered(12), []
    for part, first in ((images[:6], 600), (images[6:], second)):
        parts.append(write(tmp_path / "a.ts", part, range(first, first + 6), codec).read_bytes())
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert summary(tmp_path / "a.ts") == (list(range(12)), list(range(12)))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_pixels_are_made_square(tmp_path, name):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    [frame] = open_recording(write(tmp_path / name, numbered(1), prepare=widen))
    assert frame.image.shape == (64, 192, 3)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_a_video_is_turned_and_mirrored_as_its_matrix_says(tmp_path, turns, is_mirrored):
    image = np.zeros((64, 96, 3), np.uint8)
    image[:16, :32] = 255
    path = write(
        tmp_path / "a.mp4",
        [image],
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=is_mirrored),
    )
    [frame], shown = open_recording(path), np.rot90(image, turns)
    assert np.array_equal(frame.image > 128, (shown[:, ::-1] if is_mirrored else shown) > 128)


def test_frames_that_an_edit_list_hides_are_not_counted(tmp_path):
    path = write(tmp_path / "a.mp4", numbered(25), range(-10, 15))
    assert summary(path) == (list(range(15)), list(range(10, 25)))


def test_an_avi_that_counts_dropped_frames_is_whole_and_one_that_is_cut_is_not(tmp_path):
    times = [0, 1, 5, 6, 9, 10, 11, 12]
    assert summary(write(tmp_path / "a.avi", numbered(8), times, "mjpeg")) == (
        times,
        list(range(8)),
    )
    cut(write(tmp_path / "b.avi", specks(40), codec="mjpeg"), 0.6)
    assert "cut off" in contents(tmp_path / "b.avi")[2][0]


@pytest.mark.parametrize("name", ["a.mjpeg", "a.mjpg"])
def test_raw_motion_jpeg_is_timed_by_fps(tmp_path, name):
    (tmp_path / name).write_bytes(b"".join(encoded(each, "JPEG") for each in numbered(4)))
    assert summary(tmp_path / name, fps=2) == ([0, 5, 10, 15], [0, 1, 2, 3])
