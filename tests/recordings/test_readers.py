import json

import av
import numpy as np
import pytest
from containers import contents, cut, specks
from PIL import Image
from scenes import save_images

from metatoken_node import MetaTokenError
from metatoken_node.recordings import open_recording
from metatoken_node.recordings.images import read_image

MS = 10**6


def shades(count):
    return [np.full((64, 64, 3), 20 * index, np.uint8) for index in range(count)]


def summary(recording):
    return [
        (frame.stamp_ns // MS, None if frame.image is None else round(frame.image.mean() / 20))
        for frame in recording
    ]


def label(folder, stamps_s):
    images = [
        {"id": index, "file_name": name, "width": 64, "height": 64, "timestamp": stamp}
        for index, (name, stamp) in enumerate(stamps_s.items())
    ]
    (folder / "labels.json").write_text(json.dumps({"images": images}))


def test_a_folder_plays_in_natural_order_without_its_stray_files(tmp_path):
    save_images(tmp_path, shades(3), ["F1.PNG", "f2.jpg", "F10.Jpeg"])
    for stray in ("notes.txt", "._f2.jpg", "Thumbs.db"):
        (tmp_path / stray).write_text("x")
    assert summary(open_recording(tmp_path, fps=4)) == [(0, 0), (250, 1), (500, 2)]


def test_a_drive_gives_its_own_timestamps_and_horizon(tmp_path, caplog):
    save_images(tmp_path / "frames", shades(2))
    label(tmp_path, {"frames\\000.png": 0.0, "frames/001.png": 65.5, "frames/gone.png": 66})
    (tmp_path / "sequence.yaml").write_text("horizon: 0.6\nfps: 1\nnote: anything")
    recording = open_recording(tmp_path, fps=30)
    assert recording.description.horizon == 0.6
    assert summary(recording) == [(0, 0), (65500, 1)]
    assert "1 of the images in the labels are not there" in caplog.text


def test_an_image_without_a_timestamp_among_timed_ones_is_named(tmp_path):
    label(save_images(tmp_path, shades(2)), {"000.png": 0.0})
    with pytest.raises(MetaTokenError, match=r"001\.png: has no timestamp"):
        open_recording(tmp_path)


def test_a_truncated_image_is_a_lost_frame_not_a_grey_one(tmp_path, street):
    path = save_images(tmp_path, [street], ["0.jpg"]) / "0.jpg"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert summary(open_recording(tmp_path, fps=1)) == [(0, None)]


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_sixteen_bit_grey_keeps_its_brightness(tmp_path, bits):
    grey = np.tile(np.arange(256, dtype=np.uint16), (64, 1))
    Image.fromarray(grey << (bits - 8)).save(tmp_path / "wide.png")
    assert np.array_equal(read_image(tmp_path / "wide.png"), np.dstack([grey] * 3))


def test_an_oversized_image_is_refused(tmp_path):
    Image.new("1", (9000, 64)).save(tmp_path / "wide.png")
    with pytest.raises(MetaTokenError, match=r"wide\.png: the frame is 9000x64"):
        summary(open_recording(tmp_path, fps=1))


def test_a_video_keeps_its_uneven_timestamps(tmp_path):
    with av.open(tmp_path / "uneven.mkv", "w") as container:
        stream = container.add_stream("ffv1", rate=1000, width=64, height=64)
        for image, pts in zip(shades(3), [500, 540, 900], strict=True):
            frame = av.VideoFrame.from_ndarray(image)
            frame.pts = pts
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert summary(open_recording(tmp_path / "uneven.mkv")) == [(0, 0), (40, 1), (400, 2)]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("empty", "holds no images"),
        ("notes.txt", "not a readable video"),
        ("gone.mp4", "no such file"),
        ("text.mp4", "not a readable video"),
    ],
)
def test_an_input_without_frames_says_why(tmp_path, name, cause):
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "notes.txt").write_text("FFmpeg can draw text.\n" * 200)
    (tmp_path / "empty").mkdir()
    with pytest.raises(MetaTokenError, match=cause):
        open_recording(tmp_path / name)


@pytest.mark.parametrize(("name", "options"), [("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_a_video_that_is_cut_off_says_so_and_a_whole_one_does_not(tmp_path, name, options):
    with av.open(tmp_path / name, "w", options=options) as container:
        stream = container.add_stream("h264", rate=10, width=64, height=64)
        for image in specks(40):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())
    assert contents(tmp_path / name)[2] == []
    cut(tmp_path / name, 0.6)
    times, _, [damage, *_] = contents(tmp_path / name)
    assert 20 <= len(times) < 30
    assert "cut off" in damage
