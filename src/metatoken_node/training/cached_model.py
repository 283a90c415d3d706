"""The model's outputs kept on disk, so that fitting or evaluating again does not run it."""

import hashlib
from pathlib import Path

import numpy as np

from metatoken_node.config import ModelConfig
from metatoken_node.files import built_once, cache_folder
from metatoken_node.geometry.mosaic import TOKEN_PX, Layout
from metatoken_node.types import Floats, Pixels
from metatoken_node.vlm.decoder import Prediction
from metatoken_node.vlm.model import ModelOutput, VisionLanguageModel


class CachedModel(VisionLanguageModel):
    """Takes about 4 MB for each distinct tile."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self._settings = (
            self.store.folder.name,
            self.encoder.graph.name,
            self.prefix_tokens,
            self.suffix_tokens,
            config.attention_layers,
        )

    def path(self, mosaic: Pixels, layout: Layout | None = None) -> Path:
        """The file that holds this mosaic's outputs, after running the model if need be."""

        def write(path: Path) -> None:
            output = VisionLanguageModel.ask(self, mosaic, layout)
            with path.open("wb") as file:
                np.savez(
                    file,
                    patches=output.patches.astype(np.float16),
                    logits=[each.logits for each in output.predictions],
                    image_attention=np.concatenate(
                        [each.image_attention for each in output.predictions], axis=-1
                    ),
                    image_tokens=[each.image_attention.shape[-1] for each in output.predictions],
                    hidden=[each.hidden for each in output.predictions],
                )

        windows = [slot.window(TOKEN_PX) for slot in (layout or self.layout).slots.values()]
        folder = cache_folder() / "outputs" / _digest(repr((*self._settings, windows)).encode())
        return built_once(folder / f"{_digest(mosaic.tobytes())}.npz", write)

    def ask(self, mosaic: Pixels, layout: Layout | None = None) -> ModelOutput:
        path = self.path(mosaic, layout)
        return ModelOutput(load_predictions(path), load_patches(path))


def load_patches(path: Path) -> Floats:
    with np.load(path) as saved:
        return np.asarray(saved["patches"], np.float32)


def load_predictions(path: Path) -> list[Prediction]:
    with np.load(path) as saved:
        ends = np.cumsum(saved["image_tokens"])[:-1]
        attention = np.split(saved["image_attention"], ends, axis=-1)
        return list(map(Prediction, saved["logits"], attention, saved["hidden"]))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
