"""The whole vision-language model: a mosaic in, one prediction for each region out."""

from dataclasses import dataclass

import numpy as np

from metatoken_node.config import ModelConfig
from metatoken_node.geometry.mosaic import LAYOUTS, SIDE_PX, TOKEN_PX, Layout
from metatoken_node.types import Floats, Pixels
from metatoken_node.vlm.decoder import Decoder, Prediction
from metatoken_node.vlm.encoder import Encoder
from metatoken_node.vlm.store import ModelStore


@dataclass(frozen=True)
class ModelOutput:
    predictions: list[Prediction]
    """One for each slot of the mosaic, in order."""
    patches: Floats
    """(32 for each tile, 32, features)"""

    @property
    def is_finite(self) -> bool:
        arrays = [array for each in self.predictions for array in vars(each).values()]
        return all(np.isfinite(array).all() for array in (self.patches, *arrays))


class VisionLanguageModel:
    """One loaded model, which any number of cameras may take turns to use."""

    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.store = store = ModelStore(config)
        # A llama.cpp batch holds ids or embeddings, so the text joins the images as embeddings.
        embeddings = np.load(store.embeddings(), mmap_mode="r")
        decoder_path = store.decoder()
        self.encoder = Encoder(store, config)
        self.decoder = decoder = Decoder(decoder_path, config)
        template = store.preset.template
        self.prefix_tokens = decoder.tokenize(
            template.opening + template.before_image, control=True
        )
        self.suffix_tokens = [
            *decoder.tokenize(template.after_image, control=True),
            *decoder.tokenize(config.prompt),
            *decoder.tokenize(template.closing, control=True),
        ]
        self._prefix = embeddings[self.prefix_tokens].astype(np.float32)
        self._suffix = embeddings[self.suffix_tokens].astype(np.float32)
        self.yes_tokens = [decoder.tokenize(word)[0] for word in store.preset.yes_words]
        self.no_tokens = [decoder.tokenize(word)[0] for word in store.preset.no_words]
        self.layout = LAYOUTS[config.layout]

    def close(self) -> None:
        self.decoder.close()

    def warm_up(self) -> None:
        """Pay for allocations and engine building now, rather than on the first frame."""
        self.ask(np.zeros((self.layout.height_px, SIDE_PX, 3), np.uint8))

    def ask(self, mosaic: Pixels, layout: Layout | None = None) -> ModelOutput:
        """`mosaic` is composed by `layout`, or else by the configured one."""
        encoded = map(self.encoder.encode, np.split(mosaic, len(mosaic) // SIDE_PX))
        tokens, patches = map(np.concatenate, zip(*encoded, strict=True))
        slots = (layout or self.layout).slots.values()
        images = [tokens[slot.window(TOKEN_PX)].reshape(-1, tokens.shape[-1]) for slot in slots]
        return ModelOutput(self.decoder.predict(self._prefix, images, self._suffix), patches)

    def yes_margin(self, prediction: Prediction) -> float:
        """The log-odds of yes against no."""
        total, logits = np.logaddexp.reduce, prediction.logits
        return float(total(logits[self.yes_tokens]) - total(logits[self.no_tokens]))

    def refuses(self, prediction: Prediction) -> bool:
        """Whether the likeliest reply begins with neither yes nor no."""
        return int(prediction.logits.argmax()) not in self.yes_tokens + self.no_tokens
