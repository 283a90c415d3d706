"""Check that a board can run the node, and say what to fix."""

import importlib.metadata
import importlib.util
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from metatoken_node.config import Config
from metatoken_node.errors import MetaTokenError
from metatoken_node.fusion.bundle import Bundle, bundle_path
from metatoken_node.pipeline import Pipeline
from metatoken_node.runtime.providers import RUNTIME_NAMES, gpu_identity, is_set_up_for_gpu
from metatoken_node.runtime.session import Session
from metatoken_node.sources.models import Models
from metatoken_node.sources.vlm.encoder import OnnxEncoder
from metatoken_node.tools.bench.timing import noise_frames, time_each
from metatoken_node.types import SOURCES, SourceName

_TIMED_FRAMES = 3
_TRANSPORT_S = 0.15
_SHARED_MEMORY = Path("/dev/shm")
# The DDS profile gives each of five or so processes a 64 MB segment.
_LEAST_SHARED_MEMORY_MB = 512


@dataclass(frozen=True)
class Finding:
    subject: str
    detail: str
    fix: str | None = None
    """None if all is well."""


def examine(config: Config) -> Iterator[Finding]:
    yield _packages()
    yield _ros()
    yield _shared_memory()
    prepared = config.model.model_copy(update={"prepared_only": True})
    with closing(Models(config.model_copy(update={"model": prepared}))) as models:
        names = _sources(config)
        try:
            providers = {name: models.runner(name).provider for name in names}
        except MetaTokenError as error:
            yield Finding("model", "does not load", str(error))
            return
        yield from _devices(models, providers)
        yield from _cameras(config, models)


def _sources(config: Config) -> list[SourceName]:
    """A bundle that cannot be read is reported with its camera."""
    named: set[SourceName] = set()
    for camera in config.cameras:
        with suppress(MetaTokenError):
            named.update(Bundle.read(bundle_path(config, camera), config.sources).manifest.sources)
    return sorted(named or config.sources or SOURCES)


def _packages() -> Finding:
    """Only builds in one folder clash."""
    folder = Path(sys.modules["onnxruntime"].__path__[0]).parent
    names = {each.name for each in importlib.metadata.distributions(path=[str(folder)])}
    builds = sorted(names & {"onnxruntime", "onnxruntime-gpu", "onnxruntime_gpu"})
    fix = "uninstall both, then install one: they overwrite each other's files"
    return Finding("ONNX Runtime", ", ".join(builds), fix if len(builds) > 1 else None)


def _ros() -> Finding:
    needed = ("rclpy", "vision_msgs", "metatoken_msgs")
    if missing := [name for name in needed if not importlib.util.find_spec(name)]:
        fix = "install vision_msgs, build with colcon, and source install/setup.bash"
        return Finding("ROS 2", f"cannot import {', '.join(missing)}", fix)
    return Finding("ROS 2", os.environ.get("ROS_DISTRO", "found"))


def _shared_memory() -> Finding:
    disk = os.statvfs(_SHARED_MEMORY)
    size_mb = disk.f_blocks * disk.f_frsize >> 20
    fix = f"large images need {_LEAST_SHARED_MEMORY_MB} MB; give a container the host's IPC"
    small = size_mb < _LEAST_SHARED_MEMORY_MB
    return Finding("shared memory", f"{size_mb} MB", fix if small else None)


def _devices(models: Models, providers: Mapping[SourceName, str]) -> Iterator[Finding]:
    gpu = gpu_identity()
    yield Finding("GPU", gpu or "none")
    config, fix = models.config.model, None
    if is_set_up_for_gpu(config):
        fix = (
            "it fell back to the CPU; see that this user is in the host's video and render groups, "
            "or run scripts/use-gpu again"
        )
    elif gpu and config.provider != "cpu" and config.precision != "int8":
        fix = "it leaves the GPU idle; run scripts/use-gpu in a clone, or set model.provider: cpu"
    for name, provider in providers.items():
        subject = "encoder" if name == "vlm" else name
        runner = models.runner(name)
        session = runner.session if isinstance(runner, OnnxEncoder) else runner
        if provider != RUNTIME_NAMES["cpu"] and isinstance(session, Session):
            yield placed(subject, session.provider, session.placement())
        else:
            yield Finding(subject, provider, fix if provider == RUNTIME_NAMES["cpu"] else None)
    if "vlm" in providers:
        layers = models.vlm.decoder.offloaded_layers
        yield Finding("decoder", f"{layers} layers on a GPU", None if layers else fix)


def placed(subject: str, provider: str, operators: Counter[str]) -> Finding:
    count = operators[RUNTIME_NAMES["cpu"]]
    fix = "each costs two copies; upgrade ONNX Runtime, and report this" if count else None
    return Finding(
        subject, f"{provider}, with {count} of {operators.total()} operators on the CPU", fix
    )


def _cameras(config: Config, models: Models) -> Iterator[Finding]:
    pipeline = None
    for name, camera in config.cameras.items():
        try:
            pipeline = Pipeline(config.with_camera(name, camera), models)
        except MetaTokenError as error:
            yield Finding(f"camera {name}", "cannot be served", str(error))
            continue
        if camera.horizon is None and camera.pitch_deg is None:
            fix = "set horizon or pitch_deg; `metatoken survey` finds them in a recording"
            yield Finding(f"camera {name}", "no horizon, so the crop is widened", fix)
        else:
            yield Finding(f"camera {name}", "its bundle fits the model")
    if pipeline:
        yield from _latency(config, pipeline)


def _latency(config: Config, pipeline: Pipeline) -> Iterator[Finding]:
    [camera] = pipeline.cameras.values()
    views = [camera.view(each, 0) for each in noise_frames(_TIMED_FRAMES)]
    deadlines = (
        ("latency", "verdicts", "filter.deadline_s", config.filter.deadline_s),
        ("looks", "the language model's looks", "schedule.vlm_deadline_s", config.vlm_deadline_s),
    )
    for source, (subject, what, key, deadline_s) in zip(
        pipeline.sources.values(), deadlines, strict=False
    ):
        # In the node the sources share the threads.
        seconds = len(pipeline.sources) * max(
            time_each(source.observe, [[each] for each in views], "Timing")
        )
        # A result is one pass old when it comes, and must last a round of all cameras.
        needed_s = seconds * (len(config.cameras) + 1) + _TRANSPORT_S
        fix = f"{what} expire before the next arrives; raise {key} above {needed_s:.1f}"
        yield Finding(
            subject,
            f"{seconds:.2f} s a frame needs a deadline of {needed_s:.2f} s; it is {deadline_s:g} s",
            fix if needed_s > deadline_s else None,
        )
