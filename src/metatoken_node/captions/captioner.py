"""An image in; its caption out, with the features of each object that it names."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from metatoken_node.camera.mosaic import SIDE_PX, WHOLE, resized
from metatoken_node.captions.generation import BEAMS, MOST_TOKENS, generate
from metatoken_node.captions.words import Name, WordList
from metatoken_node.config import Decoding, ModelConfig
from metatoken_node.sources.vlm.metatoken import Mention, Step, metatoken_features
from metatoken_node.sources.vlm.model import Request, VisionLanguageModel
from metatoken_node.sources.vlm.phrases import question_about, with_article
from metatoken_node.types import Floats, Pixels

PROMPT = "Describe all objects in the image."
_ROOM_TOKENS = BEAMS * MOST_TOKENS + 400


@dataclass(frozen=True)
class Caption:
    text: str
    names: list[Name]
    features: list[dict[str, float]]
    """Of each name: those that need nothing fitted."""
    hidden: Floats
    """(names, features): the decoder's state once it has read the name."""
    image: Floats
    """(tokens, width)"""


def captioning_model(config: ModelConfig) -> VisionLanguageModel:
    """Merged patches would cost a description its detail, and save little of its time."""
    changes = {"merge_patches": False, "layout": "mosaic"}
    return VisionLanguageModel(config.model_copy(update=changes), text_tokens=_ROOM_TOKENS)


class Captioner:
    def __init__(self, model: VisionLanguageModel, words: WordList) -> None:
        self.model, self.words = model, words

    def encode(self, image: Pixels) -> Floats:
        [([tokens], _)] = self.model.encode([Request(resized(image, SIDE_PX, SIDE_PX))], WHOLE)
        return tokens

    def caption(self, image: Floats, decoding: Decoding, seed: int = 0) -> Caption:
        """`image` is from `encode`."""
        [turn] = self.model.read([image], self.model.after_image(PROMPT))
        written = generate(self.model, turn, decoding, seed)
        pieces = self.model.vocabulary.pieces(each.token for each in written)
        whole = "".join(pieces)
        text, ends = whole.strip(), list(accumulate(map(len, pieces)))
        names, lead = self.words.find(text), len(whole) - len(whole.lstrip())
        mentions = [
            Mention(
                each.category, *(bisect_right(ends, lead + at) for at in (each.start, each.end - 1))
            )
            for each in names
        ]
        categories = sorted({each.category for each in names})
        questions = [question_about(with_article(each)) for each in categories]
        answers = dict(zip(categories, self.model.answers([turn.strand], questions), strict=True))
        log_p, features, hidden = [each.log_probability for each in written], [], []
        for mention in mentions:
            token, _, first = written[mention.start]
            step = Step.measure(token, first.logits, first.image_attention)
            features.append(
                metatoken_features(mention, mentions, log_p, step)
                | {"yes_margin": self.model.yes_margin(answers[mention.category])}
                | {"is_sampled": float(decoding == "nucleus")}
            )
            after = written[min(mention.end + 1, len(written) - 1)].prediction
            hidden.append(np.ravel([first.hidden, after.hidden, answers[mention.category].hidden]))
        return Caption(text, names, features, np.array(hidden, np.float32), image)
