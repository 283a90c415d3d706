"""view -> sources -> evidence -> fusion -> observation, for all the cameras of a config."""

import logging
from collections.abc import Iterable, Mapping

import numpy as np

from metatoken_node.camera.regions import Framing
from metatoken_node.camera.view import Camera, View
from metatoken_node.config import Config, WatchConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.fusion.bundle import Bundle, bundle_path
from metatoken_node.fusion.fusion import Fusion
from metatoken_node.fusion.turns import Turns
from metatoken_node.outputs.provenance import recorded_settings
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.sources.evidence import Evidence, Source
from metatoken_node.sources.models import Models
from metatoken_node.sources.vlm.questions import shipped_questions
from metatoken_node.types import Observation, SourceName

_log = logging.getLogger(__name__)


class Pipeline:
    """Replay, evaluation, the Python API and the detector node all run this."""

    def __init__(self, config: Config, models: Models, vlm: Source | None = None) -> None:
        """`vlm` stands for the language model of `models`, if that runs in another process."""
        self.cameras = {
            name: Camera(name, camera, configured_lens(camera))
            for name, camera in config.cameras.items()
        }
        bundles = read_bundles(config)
        self.sources = {
            name: vlm if vlm and name == "vlm" else open_source(name, config, bundles, models)
            for name in sources_of(bundles)
        }
        if config.watch.things and "vlm" not in self.sources:
            raise MetaTokenError("watch.things needs a bundle that was fitted for vlm too")
        self.fusions = {
            name: Fusion(each, _settings(config, name, each, self.sources), config.vlm_deadline_s)
            for name, each in bundles.items()
        }
        watch = config.watch
        rate_hz = max(config.schedule.vlm_rate_hz, watch.rate_hz if watch.things else 0)
        self._turns = {name: Turns(rate_hz) for name in bundles}
        self._logged: set[str] = set()

    def observe(self, view: View, has_time: bool = False) -> Observation:
        """With `has_time` the language model looks, whether or not it is its turn."""
        self.gather(view, has_time)
        return self.fuse(view)

    def gather(self, view: View, has_time: bool) -> None:
        fusion = self.fusions[view.camera]
        fusion.advance_to(view.stamp_ns)
        has_vlm, look = "vlm" in fusion.sources, fusion.evidence_on(view).get("vlm")
        has_boxes = "boxes" in fusion.sources and self._ask("boxes", view, is_last=not has_vlm)
        is_due = has_time or self._turns[view.camera].is_due(view.stamp_ns, look)
        if has_vlm and (is_due or not has_boxes):
            self._ask("vlm", view, is_last=not has_boxes)

    def fuse(self, view: View) -> Observation:
        """From the evidence that has come so far."""
        observation = self.fusions[view.camera].observe(view)
        self._turns[view.camera].note(observation, view.stamp_ns)
        return observation

    def add(self, evidence: Iterable[Evidence]) -> None:
        for each in evidence:
            self.fusions[each.camera].add(each)

    def _ask(self, name: SourceName, view: View, is_last: bool) -> bool:
        """Whether the source worked. The failure of the last that is left is raised."""
        try:
            evidence = self.sources[name].observe([view])
        except Exception as error:  # The other source may still see a pedestrian.
            if isinstance(error, MetaTokenError) or is_last:
                raise
            if name not in self._logged:
                _log.warning("The source %s failed, so nothing is clear", name, exc_info=error)
                self._logged.add(name)
            fault = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
            evidence = [Evidence.on(view, name, fault)]
        self.add(evidence)
        return not any(each.fault for each in evidence)


def read_bundles(config: Config) -> dict[str, Bundle]:
    """By camera."""
    return {name: Bundle.read(bundle_path(config, name), config.sources) for name in config.cameras}


def sources_of(bundles: Mapping[str, Bundle]) -> list[SourceName]:
    return sorted({source for each in bundles.values() for source in each.manifest.sources})


def open_source(
    name: SourceName, config: Config, bundles: Mapping[str, Bundle], models: Models
) -> Source:
    """Refuses a bundle that was fitted for another model."""
    for camera, bundle in bundles.items():
        bundle.check_suits(models, name, bundle_path(config, camera))
    heads = {camera: bundle.evidence for camera, bundle in bundles.items() if bundle.evidence}
    return models.source(name, heads, config.watch)


def warm_up(source: Source) -> None:
    """Pay for allocations now, rather than on the first frame."""
    source.observe([View(np.zeros((360, 640, 3), np.uint8), Framing.level(0.5))])


def _settings(
    config: Config, camera: str, bundle: Bundle, opened: Mapping[SourceName, Source]
) -> str:
    """As the config has them, with what it left open filled in."""
    sources, watch = bundle.manifest.sources, WatchConfig()
    path, precision = bundle_path(config, camera), opened[sources[0]].hardware.precision
    if config.watch.things:
        questions = config.watch.bundle or shipped_questions(config.model)
        watch = config.watch.model_copy(update={"bundle": questions})
    in_use: Mapping[str, object] = {
        "cameras": {camera: config.cameras[camera].model_copy(update={"bundle": path})},
        "sources": sources,
        "model": config.model.model_copy(update={"precision": precision}),
        "watch": watch,
        "schedule": config.schedule.model_copy(update={"vlm_deadline_s": config.vlm_deadline_s}),
    }
    return recorded_settings(config.model_copy(update=in_use))
