"""Each provider against the CPU in fp32, on the same pictures."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from metatoken_node.config import CameraConfig, Config, Precision, Provider, WatchConfig
from metatoken_node.detector import Detector
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.images import read_image
from metatoken_node.runtime.providers import candidates
from metatoken_node.sources.models import Models
from metatoken_node.tools.doctor.checks import Finding
from metatoken_node.types import Numbers, State, Verdict

# int8 on x86-64 differs by a tenth of this.
_MOST_MEAN_DIFFERENCE = 0.08
_APART_NS = 10**11
_PICTURES, _HORIZON = sorted(Path(__file__).parent.glob("walkers-*.jpg")), 0.2


class _Trial(NamedTuple):
    chances: Numbers
    """NaN for a region without a score."""
    states: list[State]
    cost: str


def trials(config: Config) -> Iterator[Finding]:
    """It converts what it needs, whatever `prepared_only` says."""
    try:
        exact = _apart(config, "cpu", "fp32")
    except (MetaTokenError, OSError) as error:
        yield Finding("cpu in fp32", "does not run", str(error))
        return
    yield Finding("cpu in fp32", f"the reference; {exact.cost}")
    for provider in candidates(
        config.model.model_copy(update={"provider": "auto", "precision": "auto"})
    ):
        try:
            yield _compared(provider, _apart(config, provider, "auto"), exact)
        except (MetaTokenError, OSError) as error:
            yield Finding(provider, "does not run", str(error))


def _compared(provider: str, own: _Trial, exact: _Trial) -> Finding:
    pairs = [{one, other} for one, other in zip(own.states, exact.states, strict=True)]
    opposed = pairs.count({State.CLEAR, State.PEDESTRIAN})
    same, apart = (
        sum(len(each) == 1 for each in pairs),
        np.nan_to_num(abs(own.chances - exact.chances), nan=1),
    )
    detail = (
        f"{same} of {len(pairs)} states as the reference and {opposed} opposed; probabilities "
        f"differ by {apart.mean():.3f} on average, {apart.max():.3f} at most; {own.cost}"
    )
    is_wrong = opposed or apart.mean() > _MOST_MEAN_DIFFERENCE
    return Finding(provider, detail, "do not use it here, and report this" if is_wrong else None)


def _apart(config: Config, provider: Provider, precision: Precision | str) -> _Trial:
    """In a process of its own, so that its memory is its own and its crash is a finding."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        try:
            return process.submit(_trial, config, provider, precision).result()
        except BrokenExecutor:
            raise MetaTokenError(
                "it crashed: memory ran out, or it is built for another processor"
            ) from None


def _trial(config: Config, provider: Provider, precision: Precision | str) -> _Trial:
    changes = {"provider": provider, "precision": precision, "prepared_only": False}
    name, camera = next(iter(config.cameras.items()))
    config = config.with_camera(name, CameraConfig(horizon=_HORIZON, bundle=camera.bundle))
    config = config.model_copy(
        update={"model": config.model.model_copy(update=changes), "watch": WatchConfig()}
    )
    verdicts, seconds = list[Verdict](), []
    with closing(Models(config)) as models:
        detector = Detector(config, models=models)
        for number, image in enumerate(map(read_image, _PICTURES)):
            start_s = time.perf_counter()
            verdicts += detector.detect(image, number * _APART_NS).verdicts
            seconds.append(time.perf_counter() - start_s)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
    memory_mb = pages * os.sysconf("SC_PAGE_SIZE") >> 20
    cost = f"{min(seconds):.2f} s a frame with every source, in {memory_mb} MB"
    chances = np.array([each.score.p_pedestrian if each.score else np.nan for each in verdicts])
    return _Trial(chances, [each.state for each in verdicts], cost)
