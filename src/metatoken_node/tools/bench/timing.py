"""Time the detector and the baseline on the same frames, with the same threads."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle, islice
from typing import TypeVar

import cv2
import numpy as np
from tqdm import tqdm

from metatoken_node.camera.regions import Framing
from metatoken_node.config import Config
from metatoken_node.detector import Detector
from metatoken_node.tools.bench.baseline import Baseline
from metatoken_node.tools.bench.stages import HORIZON, RATE_HZ, VLM_PASS, WHOLE_FRAME, time_stages
from metatoken_node.types import Pixels

_Frame = TypeVar("_Frame")
_BASELINE_FRAMES = 3
_PERCENTILES = {"median_s": 50, "p99_s": 99}


@dataclass(frozen=True)
class Timings:
    speedup: float
    """The baseline's time for a frame over our mean, on a 10 Hz drive."""
    vlm_speedup: float | None
    """The same over one pass of the language model, if that is a source."""
    seconds_per_frame: float
    baseline_seconds_per_frame: float
    peak_memory_mb: float
    start_up_s: float
    stages: dict[str, dict[str, float]]
    """For each, and for the whole frame: `median_s` and `p99_s`."""
    threads: int
    provider: str
    frames: int
    width_px: int
    height_px: int


def noise_frames(count: int, size: tuple[int, int] = (1280, 720)) -> Iterator[Pixels]:
    """A pass costs what it does on a street. A street may call for more of the language model's."""
    random = np.random.default_rng(0)
    for _ in range(count):
        yield np.asarray(cv2.resize(random.integers(0, 256, (90, 160, 3), np.uint8), size))


def compare(config: Config, camera: str | None, images: Sequence[Pixels]) -> Timings:
    with Detector(config, camera) as detector:  # Any download or conversion is not timed.
        provider = detector.pipeline.sources[detector.fusion.sources[-1]].hardware.provider
        # Whole periods of the language model's, so that it has its share of the mean.
        period_s = min(1 / config.schedule.vlm_rate_hz, detector.fusion.deadline_ns / 1e9)
    period = max(math.ceil(RATE_HZ * period_s), 1)
    count = math.ceil(len(images) / period) * period
    run = time_stages(config, camera, list(islice(cycle(images), count)))
    seconds, passes_s = float(np.mean(run.seconds[WHOLE_FRAME])), run.seconds.get(VLM_PASS)

    with closing(Baseline(config.model)) as baseline:

        def ask(image: Pixels) -> object:
            return baseline.ask(image, Framing.level(HORIZON).quadrants(*image.shape[1::-1]))

        baseline_seconds = float(np.median(time_each(ask, images[:_BASELINE_FRAMES], "Baseline")))
    return Timings(
        speedup=round(baseline_seconds / seconds, 2),
        vlm_speedup=round(baseline_seconds / float(np.median(passes_s)), 2) if passes_s else None,
        seconds_per_frame=round(seconds, 4),
        baseline_seconds_per_frame=round(baseline_seconds, 4),
        peak_memory_mb=round(run.peak_memory_mb),
        start_up_s=round(run.start_up_s, 2),
        stages={
            stage: {
                name: round(float(np.percentile(spent, rank)), 4)
                for name, rank in _PERCENTILES.items()
            }
            for stage, spent in run.seconds.items()
        },
        threads=config.model.thread_count,
        provider=provider,
        frames=count,
        width_px=images[0].shape[1],
        height_px=images[0].shape[0],
    )


def time_each(run: Callable[[_Frame], object], images: Sequence[_Frame], name: str) -> list[float]:
    run(images[-1])  # The first frame pays for allocations.
    seconds = []
    for image in tqdm(images, name, unit="frame", leave=False, disable=None):
        start = time.perf_counter()
        run(image)
        seconds.append(time.perf_counter() - start)
    return seconds
