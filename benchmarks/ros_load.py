"""Cameras at 30 Hz against the installed nodes: age, fairness, memory and Ctrl-C.

CAMERAS=2 SIZE=1920x1280 MINUTES=30 scripts/test -s benchmarks/ros_load.py

Halfway through, the language model's process is killed.
"""

import os
import signal
import struct
import time
from pathlib import Path

import cv2
import numpy as np
from metatoken_msgs.msg import RegionVerdict
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from ros.rig import Rig
from scenes import DATA, children
from sensor_msgs.msg import Image

from metatoken_node.messages.reading import to_ns
from metatoken_node.recordings.images import read_image
from metatoken_node.ros.messages import build

CAMERAS = ("front", "rear", "left", "right")[: int(os.environ.get("CAMERAS", "2"))]
SIZE = tuple(map(int, os.environ.get("SIZE", "1920x1280").split("x")))
RATE_HZ = 30
WARM_UP_S = 10


class Camera:
    """Pans across a real frame. It publishes bytes, to leave the cores to the nodes."""

    def __init__(self, rig, name):
        frame = read_image(DATA / "driving" / "jaad-0044" / "frames" / "000030.jpg")
        image = cv2.resize(frame, SIZE)
        self._pixels, self._size, self._count = memoryview(image.tobytes() * 2), image.size, 0
        serialized = serialize_message(build.image(rig.header(), image))
        self._head = serialized[: serialized.index(self._pixels[:64])]
        self.publisher = rig.node.create_publisher(
            Image, f"{name}/image_raw", qos_profile_sensor_data
        )

    def publish(self):
        self._count += 1
        start = 3 * (self._count % 1901)
        stamp = struct.pack("<iI", *divmod(time.time_ns(), 10**9))
        pixels = self._pixels[start : start + self._size]
        self.publisher.publish(b"".join([self._head[:4], stamp, self._head[12:], pixels]))


def resident_mb(process):
    """With the language model's process."""
    pids = process.pid, *children(process.pid, "live.worker")
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def diagnosed(rig, subject):
    return [
        {pair.key: pair.value for pair in status.values}
        for message in rig.diagnostics
        for status in message.status
        if status.name == f"metatoken_detector: {subject}"
    ]


def kill_language_model(rig, detector):
    """Says what the front camera's verdicts were until one had a clear region again."""
    os.kill(*children(detector.pid, "live.worker"), signal.SIGKILL)
    start_s, verdicts = time.monotonic(), rig.verdicts["front"]
    rig.until(lambda: verdicts and "fault" in [each.reason for each in verdicts[-1].regions])
    noticed_s, first = time.monotonic() - start_s, len(verdicts) - 1
    rig.until(lambda: RegionVerdict.CLEAR in [each.state for each in verdicts[-1].regions])
    reported = [bool(each.pedestrians) for each in verdicts[first:]]
    print(
        f"\nKilled: a fault after {noticed_s:.2f} s, and clear again after "
        f"{time.monotonic() - start_s:.1f} s; {sum(reported)} of {len(reported)} had a pedestrian"
    )
    for messages in rig.verdicts.values():
        messages.clear()


def test_cameras_at_30_hz():
    duration_s = 60 * float(os.environ.get("MINUTES", "2"))
    cameras = {name: {"horizon": 0.6} for name in CAMERAS}
    with Rig({"cameras": cameras, "filter": {"deadline_s": 8.0}}) as rig:
        nodes = {name: rig.start(name) for name in ("detector", "filter")}
        sources = [Camera(rig, name) for name in CAMERAS]
        for source in sources:
            rig.connect(source.publisher)
            rig.node.create_timer(1 / RATE_HZ, source.publish)
        rig.spin(WARM_UP_S)

        ages_s, lapses, memory_mb, detector = {name: [] for name in CAMERAS}, 0, [], []
        for messages in rig.verdicts.values():
            messages.clear()
        end_s = time.monotonic() + duration_s
        model, is_killed, checked_s = [], False, 0
        while time.monotonic() < end_s:
            if not is_killed and time.monotonic() > end_s - duration_s / 2:
                kill_language_model(rig, nodes["detector"])
                is_killed = True
            rig.until(lambda: any(rig.verdicts.values()))
            for name, messages in rig.verdicts.items():
                fresh = [each for each in messages if each.from_image]
                ages_s[name] += [
                    (time.time_ns() - to_ns(each.header.stamp)) / 1e9 for each in fresh
                ]
                lapses += len(messages) - len(fresh)
                messages.clear()
                rig.detections[name].clear()
            if time.monotonic() > checked_s + 1:
                checked_s = time.monotonic()
                memory_mb.append([resident_mb(process) for process in nodes.values()])
            detector += diagnosed(rig, "front")
            model += diagnosed(rig, "model")
            rig.diagnostics.clear()

        start_s = time.monotonic()
        for process in nodes.values():
            process.send_signal(signal.SIGINT)
        statuses = [process.wait() for process in nodes.values()]
        shutdown_s = time.monotonic() - start_s

    inference_s, input_hz = (
        np.median([float(each[key]) for each in detector])
        for key in ("inference_s", "input_rate_hz")
    )
    print(f"\nInput {input_hz:.1f} Hz a camera, inference {inference_s:.3f} s, {lapses} lapses")
    looks_s = [float(each["answer_age_s"]) for each in detector]
    print(
        f"Language model: {np.median([float(each['vlm_pass_s']) for each in model]):.2f} s a pass, "
        f"its look {np.median(looks_s):.2f} s old, {np.percentile(looks_s, 95):.2f} s at 95%"
    )
    for name, ages in ages_s.items():
        median, high = np.percentile(ages, [50, 95])
        print(f"{name}: {len(ages)} verdicts, age {median:.3f} s median, {high:.3f} s at 95%")
        print(f"The oldest was {max(ages):.2f} s")
    tenth = max(len(memory_mb) // 10, 1)
    first, last = np.median(memory_mb[:tenth], axis=0), np.median(memory_mb[-tenth:], axis=0)
    for name, before, after in zip(nodes, first, last, strict=True):
        print(f"{name}: {before:.1f} MB in the first tenth of the run, {after:.1f} MB in the last")
    print(f"Ctrl-C to exit: {shutdown_s:.2f} s")

    assert statuses == [0, 0]
    assert np.ptp(list(map(len, ages_s.values()))) <= 2 + 0.02 * len(ages_s["front"])
    assert max(np.percentile(each, 95) for each in ages_s.values()) < 3 * inference_s + 0.15
    assert (last - first).sum() < 20
    assert shutdown_s < 3
