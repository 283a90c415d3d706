"""view -> sources -> evidence -> fusion -> observation, for all the cameras of a config."""

from collections.abc import Sequence

from metatoken_node.camera.view import Camera, View
from metatoken_node.config import Config, WatchConfig
from metatoken_node.fusion.bundle import Bundle, bundle_path
from metatoken_node.fusion.fusion import Fusion
from metatoken_node.outputs.provenance import recorded_settings
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.sources.evidence import Source
from metatoken_node.sources.models import Models
from metatoken_node.sources.vlm.source import VlmSource
from metatoken_node.types import Observation


class Pipeline:
    """Replay, evaluation, the Python API and the detector node all run this."""

    def __init__(self, config: Config, models: Models) -> None:
        self._models = models
        self.cameras = {
            name: Camera(name, camera, configured_lens(camera))
            for name, camera in config.cameras.items()
        }
        paths = {name: bundle_path(config, name) for name in config.cameras}
        bundles = {name: Bundle.load(path, models) for name, path in paths.items()}
        heads = {name: bundle.evidence for name, bundle in bundles.items() if bundle.evidence}
        vlm = VlmSource(models.vlm, heads, config.watch)
        self.sources: list[Source] = [vlm]
        self.batch = models.vlm.batch
        """How many cameras share a pass."""
        self.fusions = {}
        for name, camera in config.cameras.items():
            in_use = Config(
                cameras={name: camera.model_copy(update={"bundle": paths[name]})},
                model=config.model.model_copy(update={"precision": models.vlm.encoder.precision}),
                watch=vlm.watchlist.config if vlm.watchlist else WatchConfig(),
            )
            self.fusions[name] = Fusion(bundles[name], recorded_settings(in_use))

    def warm_up(self) -> None:
        """Pay for allocations now, rather than on the first frame."""
        self._models.vlm.warm_up()

    def observe(self, views: Sequence[View]) -> list[Observation]:
        """The views are of different cameras."""
        for source in self.sources:
            for view, evidence in zip(views, source.observe(views), strict=True):
                self.fusions[view.camera].add(evidence)
        return [self.fusions[view.camera].observe(view) for view in views]
