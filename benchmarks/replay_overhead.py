"""What reading, drawing and writing cost beside the pipeline, on a 10 Hz drive.

SIZE=1920x1280 scripts/test -s benchmarks/replay_overhead.py
"""

import os
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from conftest import clip  # noqa: F401
from containers import stamps, write_bag, write_preper, write_waymo_v1, write_waymo_v2
from scenes import noisy, save_images

from metatoken_node import Detector
from metatoken_node.outputs.video import VideoWriter
from metatoken_node.recordings import Selection, open_recording
from metatoken_node.sources.vlm.model import Request
from metatoken_node.sources.vlm.source import shown
from metatoken_node.tools.replay import replay

FRAMES = 50
SIZE = tuple(map(int, os.environ.get("SIZE", "1280x720").split("x")))
USUAL_FRAMES = 200  # A Waymo segment.


@pytest.fixture(scope="module")
def images(clip):  # noqa: F811
    frames = islice(open_recording(clip), 140, 140 + FRAMES)
    return [noisy(cv2.resize(each.image, SIZE), 2, seed) for seed, each in enumerate(frames)]


@pytest.fixture(scope="module")
def detector(images):
    with Detector(horizon=0.5) as detector:
        detector.detect(images[-1], 0)
        yield detector


def write_video(folder, images):
    with closing(VideoWriter(folder / "drive.mp4")) as video:
        for image, stamp_ns in zip(images, stamps(len(images)), strict=True):
            video.write(image, stamp_ns)
    return folder / "drive.mp4"


WRITERS = {
    "JPEG folder": lambda folder, images: save_images(
        folder, images, [f"{n}.jpg" for n in range(FRAMES)]
    ),
    "PNG folder": write_preper,
    "H.264": write_video,
    "raw MCAP": lambda *given: write_bag(*given, "mcap"),
    "raw SQLite": lambda *given: write_bag(*given, "sqlite3"),
    "raw ROS 1, LZ4": lambda *given: write_bag(*given, "ros1+lz4"),
    "Waymo v1": lambda *given: write_waymo_v1(*given, kind="JPEG"),
    "Waymo v2": lambda *given: write_waymo_v2(*given, kind="JPEG"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_time(name, images, detector, tmp_path, monkeypatch):
    source, observe, spent = WRITERS[name](tmp_path, images), detector.pipeline.observe, []

    def timed(view):
        start = time.perf_counter()
        result = observe(view)
        spent.append(time.perf_counter() - start)
        return result

    monkeypatch.setattr(detector.pipeline, "observe", timed)
    start = time.perf_counter()
    replay(open_recording(source, fps=10), Selection(), detector, tmp_path / "out")
    rest = time.perf_counter() - start - sum(spent)
    assert len(spent) == FRAMES
    share = rest / (rest + sum(spent))
    print(f"\n{name}: {np.mean(spent):.2f} s + {rest / FRAMES * 1000:.0f} ms, {share:.1%} of all")


def test_memory(images, detector, tmp_path, monkeypatch):
    """One real output stands for all, or this would take an hour. The soak covers the models."""
    vlm, boxes, sizes_mb = detector.models.vlm, detector.models.boxes, []
    mosaic = shown(detector.camera.view(images[0], 0), vlm.layout)
    output = vlm.ask_all([Request(mosaic, (), detector.fusion.bundle.evidence.guesser)])
    found = boxes.detect(images[0])

    def detect(_):
        sizes_mb.append(int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6)
        return found

    monkeypatch.setattr(vlm, "ask_all", lambda _: output)
    monkeypatch.setattr(boxes, "detect", detect)
    source = write_bag(
        tmp_path, list(islice(cycle(images), 10 * USUAL_FRAMES)), "mcap", compressed="JPEG"
    )
    replay(open_recording(source), Selection(), detector, tmp_path / "out")
    assert len(sizes_mb) == 10 * USUAL_FRAMES
    print("\nPeak MB in each tenth:", np.reshape(sizes_mb, (10, -1)).max(axis=1).round())
