"""The whole vision-language model: a mosaic in, one prediction for each region out."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any, NamedTuple

import numpy as np

from metatoken_node.camera.mosaic import SIDE_PX, Layout
from metatoken_node.config import ModelConfig
from metatoken_node.scoring.archive import Binding
from metatoken_node.scoring.network import Network
from metatoken_node.sources.vlm.decoder import Decoder, Prediction, Strand, Turn
from metatoken_node.sources.vlm.store import model_store
from metatoken_node.sources.vlm.weights import Weights
from metatoken_node.types import Floats, Pixels

_TEXT_TOKENS = 448
_QUESTIONS_AT_ONCE = 8
_MOST_CAMERAS_AT_ONCE = 4


class Request(NamedTuple):
    mosaic: Pixels
    questions: Sequence[str] = ()
    """The prompt is put to each slot, and these to all the slots together."""
    head: Network | None = None


@dataclass(frozen=True)
class ModelOutput:
    predictions: list[Prediction]
    """One for each slot of the mosaic, in order."""
    patches: Floats
    """(32 for each tile, 32, features), or the head's outputs for them. A projector gives none."""
    images: list[Floats]
    """Each slot's image tokens, (tokens, width)."""
    answers: list[Prediction] = field(default_factory=list)
    """One for each further question."""

    @property
    def is_finite(self) -> bool:
        arrays = [array for each in self.predictions for array in vars(each).values()]
        return all(np.isfinite(array).all() for array in (self.patches, *arrays))


class VisionLanguageModel:
    """One loaded model, which any number of cameras may take turns to use."""

    def __init__(
        self, config: ModelConfig, cameras: int = 1, text_tokens: int = _TEXT_TOKENS
    ) -> None:
        """`text_tokens` is the room in the decoder's cache beside each camera's images."""
        self.config = config
        self.store = store = model_store(config)
        # A llama.cpp batch holds ids or embeddings, so the text joins the images as embeddings.
        self._embeddings = np.load(store.embeddings(), mmap_mode="r")
        self.layout, tiles = store.layout, store.layout.height_px // SIDE_PX
        with ExitStack() as owned:
            weights = owned.enter_context(closing(Weights(store.decoder(), config)))
            at_once = max(min(cameras, _MOST_CAMERAS_AT_ONCE), tiles)
            self.encoder = owned.enter_context(closing(store.open_encoder(weights, at_once)))
            self.batch = max(self.encoder.tiles // tiles, 1)
            """How many requests `ask_all` takes."""
            capacity = self.batch * (tiles * self.encoder.tile_tokens + text_tokens)
            self.decoder = owned.enter_context(closing(Decoder(weights, config, capacity)))
            self.close = owned.pop_all().close
        self.vocabulary, template = self.decoder.vocabulary, store.preset.template
        tokenize = self.vocabulary.tokenize
        self.prefix_tokens = tokenize(template.opening + template.before_image, control=True)
        self.suffix_tokens = self.after_image(config.prompt)
        self.yes_tokens = [tokenize(word)[0] for word in store.preset.yes_words]
        self.no_tokens = [tokenize(word)[0] for word in store.preset.no_words]

    def binding(self, **changes: Any) -> Binding:
        """What a bundle must have been fitted for."""
        return Binding(
            weights_sha256=self.store.weights_sha256,
            prompt=self.config.prompt,
            template=str(self.store.preset.template),
            attention_layers=self.config.attention_layers,
            patch_layers=self.store.patch_layers,
            merges=self.store.merges,
            layout=str(self.layout),
        ).model_copy(update=changes)

    def ask(
        self, mosaic: Pixels, layout: Layout | None = None, questions: Sequence[str] = ()
    ) -> ModelOutput:
        return self.ask_all([Request(mosaic, questions)], layout)[0]

    def ask_all(
        self, requests: Sequence[Request], layout: Layout | None = None
    ) -> list[ModelOutput]:
        """In one pass. The mosaics are composed by `layout`, or else by the configured one."""
        encoded = self.encode(requests, layout or self.layout)
        turns = iter(
            self.read([each for images, _ in encoded for each in images], self.suffix_tokens)
        )
        outputs = []
        for request, (images, patches) in zip(requests, encoded, strict=True):
            strands, predictions = zip(*islice(turns, len(images)), strict=True)
            answers = self.answers(strands, request.questions)
            outputs.append(ModelOutput(list(predictions), patches, images, answers))
        return outputs

    def encode(
        self, requests: Sequence[Request], layout: Layout
    ) -> list[tuple[list[Floats], Floats]]:
        """For each request: each slot's image tokens, and the patches."""
        count, results = layout.height_px // SIDE_PX, []
        tiles = [tile for each in requests for tile in np.split(each.mosaic, count)]
        encoded = self.encoder.encode(tiles, [each.head for each in requests for _ in range(count)])
        for start in range(0, len(tiles), count):
            tokens, patches = zip(*encoded[start : start + count], strict=True)
            results.append((self.encoder.slots(tokens, layout), np.concatenate(patches)))
        return results

    def read(self, images: Sequence[Floats], suffix_tokens: Sequence[int]) -> list[Turn]:
        return self.decoder.read(self.embed(self.prefix_tokens), images, self.embed(suffix_tokens))

    def answers(self, strands: Sequence[Strand], questions: Sequence[str]) -> list[Prediction]:
        """The start of the reply to each question, about the images that `strands` have seen."""
        if not questions:
            return []
        seen, tails = self.decoder.after_images(strands), list(map(self.after_image, questions))
        columns = zip(*(tail[:-1] for tail in tails), strict=False)
        shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
        # Reading their common start once takes a further pass, which pays from a few questions on.
        if len(tails) > 2 and shared:
            seen = self.decoder.extend([(seen, self.embed(tails[0][:shared]))])[0].strand
            tails = [tail[shared:] for tail in tails]
        answers = []
        for start in range(0, len(tails), _QUESTIONS_AT_ONCE):
            asked = [(seen, self.embed(each)) for each in tails[start : start + _QUESTIONS_AT_ONCE]]
            answers += [each.prediction for each in self.decoder.extend(asked)]
        return answers

    def after_image(self, prompt: str) -> list[int]:
        template, tokenize = self.store.preset.template, self.vocabulary.tokenize
        return [
            *tokenize(template.after_image, control=True),
            *tokenize(prompt),
            *tokenize(template.closing, control=True),
        ]

    def embed(self, tokens: Sequence[int]) -> Floats:
        return np.asarray(self._embeddings[list(tokens)], np.float32)

    def yes_margin(self, prediction: Prediction) -> float:
        """The log-odds of yes against no."""
        total, logits = np.logaddexp.reduce, prediction.logits
        return float(total(logits[self.yes_tokens]) - total(logits[self.no_tokens]))

    def yes_or_no(self, prediction: Prediction) -> float:
        """The log-odds of either word against the likeliest token."""
        logits = prediction.logits
        return float(np.logaddexp.reduce(logits[self.yes_tokens + self.no_tokens]) - logits.max())

    def refuses(self, prediction: Prediction) -> bool:
        """Whether the likeliest reply begins with neither yes nor no."""
        return int(prediction.logits.argmax()) not in self.yes_tokens + self.no_tokens
