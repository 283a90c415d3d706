"""Scene descriptions, with the doubt that each named object deserves."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from metatoken_node.camera.regions import check_image
from metatoken_node.captions.bundle import CaptionBundle
from metatoken_node.captions.captioner import Caption, Captioner, captioning_model
from metatoken_node.captions.revision import masked, revised
from metatoken_node.captions.words import WordList
from metatoken_node.config import Config, DescribeConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.system.documents import validated
from metatoken_node.types import Pixels

if TYPE_CHECKING:
    from metatoken_node.captions.clip import Clip


@dataclass(frozen=True)
class ObjectMention:
    word: str
    category: str
    start: int
    end: int
    """`text[start:end]` is the word."""
    p_hallucination: float
    doubted: bool


@dataclass(frozen=True)
class Description:
    text: str
    mentions: tuple[ObjectMention, ...]
    masked: str
    """With `[IDK]` for each doubted object."""
    corrected: str | None
    """Without them, if that was asked for."""


class Describer:
    """Describes whole images.

    >>> with Describer() as describer:
    ...     description = describer.describe(rgb)
    """

    def __init__(self, config: Config | str | Path | None = None) -> None:
        config = Config.of(config)
        self._settings = settings = config.describe
        words = WordList.load(settings.words)
        with ExitStack() as owned:
            self.captioner = Captioner(model := captioning_model(config.model), words)
            owned.callback(model.close)
            self.bundle = CaptionBundle.load(model, settings.bundle)
            if (fitted := self.bundle.manifest.clip) != settings.clip:
                raise MetaTokenError(
                    f"describe.clip is {settings.clip or 'not set'}, but the bundle was fitted "
                    f"{f'with {fitted}' if fitted else 'without CLIPScore'}; match it, or fit one "
                    "with `metatoken calibrate-captions`"
                )
            self.clip = named_clip(settings)
            self.close = owned.pop_all().close

    def describe(
        self, image: Pixels, decoding: str | None = None, correct: bool | None = None, seed: int = 0
    ) -> Description:
        """`image` is RGB bytes, (height, width, 3). What is left out comes from the config."""
        check_image(image)
        given = {"decoding": decoding or self._settings.decoding}
        decoding = validated(DescribeConfig, given, "describe").decoding
        caption = self.captioner.caption(self.captioner.encode(image), decoding, seed)
        caption = self.clip.scored(caption, image) if self.clip else caption
        return self.judged(caption, self._settings.correct if correct is None else correct)

    def judged(self, caption: Caption, correct: bool) -> Description:
        chances, limit = self.bundle.p_hallucination(caption), self.bundle.manifest.doubt_from
        scored = list(zip(caption.names, chances.tolist(), strict=True))
        doubted = [name for name, p in scored if p >= limit]
        return Description(
            caption.text,
            tuple(ObjectMention(*name, p, p >= limit) for name, p in scored),
            masked(caption.text, doubted),
            revised(self.captioner, caption, doubted) if correct else None,
        )

    def __enter__(self) -> "Describer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def named_clip(settings: DescribeConfig) -> "Clip | None":
    """PyTorch is imported only for a config that names a CLIP model."""
    if not settings.clip:
        return None
    from metatoken_node.captions.clip import Clip

    return Clip(settings.clip)
