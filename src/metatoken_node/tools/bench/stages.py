"""A detector in a process of its own, so that its start-up and memory are a real node's."""

import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from tqdm import tqdm

from metatoken_node.config import Config
from metatoken_node.detector import Detector
from metatoken_node.types import Pixels

HORIZON = 0.5
RATE_HZ = 10
WHOLE_FRAME, VLM_PASS = "frame", "vlm_pass"
_STAGES = (
    f"mosaic boxes encoder decoder questions {VLM_PASS} scoring filtering {WHOLE_FRAME}".split()
)


@dataclass(frozen=True)
class StagedRun:
    start_up_s: float
    """From launching Python to the first verdict."""
    seconds: dict[str, list[float]]
    """For each stage, the language model's pass and the whole frame: its time whenever it ran."""
    peak_memory_mb: float


def time_stages(config: Config, camera: str | None, images: Sequence[Pixels]) -> StagedRun:
    seconds, start = defaultdict(list), time.perf_counter()
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        process.submit(_start, config, camera, images[-1]).result()
        start_up_s = time.perf_counter() - start
        for image in tqdm(images, "Detector", unit="frame", leave=False, disable=None):
            for stage, spent in process.submit(_time_frame, image).result().items():
                seconds[stage].append(spent)
        in_order = {stage: seconds[stage] for stage in _STAGES if stage in seconds}
        return StagedRun(start_up_s, in_order, process.submit(_peak_memory_mb).result())


class _Stopwatch:
    def __init__(self, detector: Detector) -> None:
        self._detector, self._spent = detector, dict[str, float]()
        self._stamps_ns = count(step=10**9 // RATE_HZ)
        self._watch("mosaic", detector.camera, "view")
        if "boxes" in detector.fusion.sources:
            self._watch("boxes", detector.models.boxes, "detect")
        if "vlm" in detector.fusion.sources:
            self._watch(VLM_PASS, detector.pipeline.sources["vlm"], "observe")
            self._watch("encoder", detector.models.vlm, "encode")
            self._watch("decoder", detector.models.vlm, "read")
        if detector.config.watch.things:
            self._watch("questions", detector.models.vlm, "answers")
        self._watch("filtering", detector.filtering, "update")

    def frame(self, image: Pixels) -> dict[str, float]:
        self._spent.clear()
        start = time.perf_counter()
        self._detector.detect(image, next(self._stamps_ns))
        whole = time.perf_counter() - start
        staged = sum(spent for stage, spent in self._spent.items() if stage != VLM_PASS)
        return {**self._spent, "scoring": whole - staged, WHOLE_FRAME: whole}

    def _watch(self, stage: str, owner: object, method: str) -> None:
        run = getattr(owner, method)

        def timed(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = run(*arguments)
            self._spent[stage] = time.perf_counter() - start
            return result

        setattr(owner, method, timed)


_stopwatch: _Stopwatch


def _start(config: Config, camera: str | None, image: Pixels) -> None:
    global _stopwatch
    _stopwatch = _Stopwatch(Detector(config, camera, HORIZON))
    _stopwatch.frame(image)


def _time_frame(image: Pixels) -> dict[str, float]:
    return _stopwatch.frame(image)


def _peak_memory_mb() -> float:
    # getrusage would count the memory of the process that started this one.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
