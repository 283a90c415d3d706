"""The loaded models, which any number of cameras and pipelines may take turns to use."""

from contextlib import ExitStack
from functools import cached_property

from metatoken_node.config import Config
from metatoken_node.sources.vlm.model import VisionLanguageModel


class Models:
    """Each loads when it is first asked for."""

    VLM = VisionLanguageModel

    def __init__(self, config: Config) -> None:
        self.config, self._loaded = config, ExitStack()

    @cached_property
    def vlm(self) -> VisionLanguageModel:
        model = self.VLM(self.config.model, len(self.config.cameras))
        self._loaded.callback(model.close)
        return model

    def close(self) -> None:
        self._loaded.close()
