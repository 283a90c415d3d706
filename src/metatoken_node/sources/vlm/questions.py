"""Any yes/no question, scored by one meta-model that knows nothing of what is asked."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from metatoken_node.camera.mosaic import SIDE_PX
from metatoken_node.config import ModelConfig, WatchConfig
from metatoken_node.scoring.archive import (
    Binding,
    Contents,
    check_binding,
    read_archive,
    variant,
    write_archive,
)
from metatoken_node.scoring.meta_model import Features, MetaModel
from metatoken_node.sources.vlm.decoder import Prediction
from metatoken_node.sources.vlm.metatoken import REPLY_FEATURES, answer_features
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.types import Reason, Sighting

_TREES = "questions"
# In log-odds against the likeliest token. A reply may well begin "There is", and still mean yes.
_LEAST_YES_OR_NO = -5


def question_about(thing: str) -> str:
    return thing if thing.endswith("?") else f"Is there {thing} in the image?"


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


class QuestionManifest(Contents):
    COMMAND: ClassVar[str] = "calibrate-questions PHOTOS"
    kind: str = "questions"
    slope: float
    intercept: float
    categories: tuple[str, ...]
    """Those that it was fitted on."""

    def save(self, path: Path, trees: str) -> None:
        write_archive(path, self, {_TREES: trees}, {})


def question_binding(model: VisionLanguageModel) -> Binding:
    return model.binding(prompt=question_about("{thing}"))


def shipped_questions(config: ModelConfig) -> Path:
    return QuestionManifest.shipped(config, *variant(config), "questions")


def load_question_model(
    model: VisionLanguageModel, path: Path | None
) -> tuple[QuestionManifest, MetaModel]:
    path = path or shipped_questions(model.config)
    with read_archive(path, QuestionManifest) as (manifest, trees, _):
        check_binding(path, manifest.binding, question_binding(model), manifest.COMMAND)
        meta_model = MetaModel(trees[_TREES], manifest.slope, manifest.intercept)
        meta_model.check_reads({*REPLY_FEATURES, "yes_margin_gain", "yes_or_no"})
        return manifest, meta_model


def blank_margins(model: VisionLanguageModel, questions: Sequence[str]) -> list[float]:
    """How far the model leans to yes on each question when there is nothing to see."""
    grey = np.full((model.layout.height_px, SIDE_PX, 3), 128, np.uint8)
    return list(map(model.yes_margin, model.ask(grey, questions=questions).answers))


def question_features(
    model: VisionLanguageModel, answer: Prediction, blank_margin: float
) -> Features:
    margin = model.yes_margin(answer)
    return {
        "yes_margin": margin,
        "yes_margin_gain": margin - blank_margin,
        "yes_or_no": model.yes_or_no(answer),
        **answer_features(answer.logits, answer.image_attention),
    }


class Watchlist:
    """The further things that a config watches for."""

    def __init__(self, model: VisionLanguageModel, config: WatchConfig) -> None:
        self._model, self._things = model, config.things or ()
        self._meta_model = load_question_model(model, config.bundle)[1]
        self.questions = list(map(question_about, self._things))
        self._blank_margins = blank_margins(model, self.questions)

    def sightings(
        self, answers: Sequence[Prediction], unseen: Reason | None
    ) -> tuple[Sighting, ...]:
        """No probability is given while any region is `unseen`, since the thing might be there."""
        if unseen:
            return tuple(Sighting(thing, None, unseen) for thing in self._things)
        rows = [
            question_features(self._model, answer, blank)
            for answer, blank in zip(answers, self._blank_margins, strict=True)
        ]
        chances, sightings = self._meta_model.probabilities(rows).tolist(), []
        for thing, row, p in zip(self._things, rows, chances, strict=True):
            refusal = Reason.REFUSED if row["yes_or_no"] < _LEAST_YES_OR_NO else None
            reason = Reason.FAULT if math.isnan(p) else refusal
            sightings.append(Sighting(thing, None if reason else p, reason))
        return tuple(sightings)
