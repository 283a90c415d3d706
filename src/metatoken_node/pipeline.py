"""view -> sources -> evidence -> fusion -> observation, for all the cameras of a config."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from metatoken_node.camera.regions import Framing
from metatoken_node.camera.view import Camera, View
from metatoken_node.config import Config, WatchConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.fusion.bundle import Bundle, bundle_path
from metatoken_node.fusion.fusion import Fusion
from metatoken_node.outputs.provenance import recorded_settings
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.sources.evidence import Evidence, Source
from metatoken_node.sources.models import Models
from metatoken_node.sources.vlm.questions import shipped_questions
from metatoken_node.types import SOURCES, Observation

_log = logging.getLogger(__name__)


class Pipeline:
    """Replay, evaluation, the Python API and the detector node all run this."""

    def __init__(self, config: Config, models: Models) -> None:
        self.cameras = {
            name: Camera(name, camera, configured_lens(camera))
            for name, camera in config.cameras.items()
        }
        paths = {name: bundle_path(config, name) for name in config.cameras}
        bundles = {name: Bundle.load(path, models, config.sources) for name, path in paths.items()}
        named = {source for each in bundles.values() for source in each.manifest.sources}
        if config.watch.things and "vlm" not in named:
            raise MetaTokenError("watch.things needs a bundle that was fitted for vlm too")
        heads = {name: bundle.evidence for name, bundle in bundles.items() if bundle.evidence}
        self.sources = [
            models.source(each, heads, config.watch) for each in SOURCES if each in named
        ]
        self.fusions = {
            name: Fusion(bundle, _settings(config, name, paths[name], bundle, models))
            for name, bundle in bundles.items()
        }
        self.batch = models.vlm.batch if "vlm" in named else 1
        """How many cameras share a pass."""
        self._logged: set[str] = set()

    def observe(self, views: Sequence[View]) -> list[Observation]:
        """The views are of different cameras."""
        failures = 0
        for source in self.sources:
            own = [each for each in views if source.name in self.fusions[each.camera].sources]
            try:
                evidence = source.observe(own)
            except Exception as error:  # The other source may still see a pedestrian.
                failures += 1
                if isinstance(error, MetaTokenError) or failures == len(self.sources):
                    raise
                evidence = self._failed(source, own, error)
            for view, each in zip(own, evidence, strict=True):
                self.fusions[view.camera].add(each)
        return [self.fusions[view.camera].observe(view) for view in views]

    def warm_up(self) -> None:
        """Pay for allocations now, rather than on the first frame."""
        for source in self.sources:
            source.observe([View(np.zeros((360, 640, 3), np.uint8), Framing.level(0.5))])

    def _failed(self, source: Source, views: Sequence[View], error: Exception) -> list[Evidence]:
        if source.name not in self._logged:
            _log.warning("The source %s failed, so nothing is clear", source.name, exc_info=error)
            self._logged.add(source.name)
        fault = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
        return [Evidence(source.name, each.stamp_ns, each.crop, fault) for each in views]


def _settings(config: Config, camera: str, path: Path, bundle: Bundle, models: Models) -> str:
    """As the config has them, with what it left open filled in."""
    sources, watch = bundle.manifest.sources, WatchConfig()
    if config.watch.things:
        questions = config.watch.bundle or shipped_questions(config.model)
        watch = config.watch.model_copy(update={"bundle": questions})
    in_use: Mapping[str, object] = {
        "cameras": {camera: config.cameras[camera].model_copy(update={"bundle": path})},
        "sources": sources,
        "model": config.model.model_copy(update={"precision": models.runner(sources[0]).precision}),
        "watch": watch,
    }
    return recorded_settings(config.model_copy(update=in_use))
