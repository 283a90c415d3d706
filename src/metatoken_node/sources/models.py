"""The loaded models, which any number of cameras and pipelines may take turns to use."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property

from metatoken_node.config import Config, WatchConfig
from metatoken_node.runtime.session import Session
from metatoken_node.sources.boxes.model import BoxModel
from metatoken_node.sources.boxes.source import BoxSource
from metatoken_node.sources.evidence import Source
from metatoken_node.sources.vlm.encoder import Encoder
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.sources.vlm.patches import EvidenceHead
from metatoken_node.sources.vlm.source import VlmSource
from metatoken_node.types import SourceName


class Models:
    """Each loads when it is first asked for."""

    VLM, BOXES = VisionLanguageModel, BoxModel

    def __init__(self, config: Config) -> None:
        self.config, self._loaded = config, ExitStack()

    @cached_property
    def vlm(self) -> VisionLanguageModel:
        model = self.VLM(self.config.model, len(self.config.cameras))
        self._loaded.callback(model.close)
        return model

    @cached_property
    def boxes(self) -> BoxModel:
        return self.BOXES(self.config)

    def source(
        self, name: SourceName, heads: Mapping[str, EvidenceHead], watch: WatchConfig
    ) -> Source:
        """`heads` are by camera."""
        return BoxSource(self.boxes) if name == "boxes" else VlmSource(self.vlm, heads, watch)

    def runner(self, name: SourceName) -> Session | Encoder:
        """What knows the source's provider and precision."""
        return self.boxes.session if name == "boxes" else self.vlm.encoder

    def close(self) -> None:
        self._loaded.close()
