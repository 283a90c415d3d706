"""Any yes/no question, scored by one meta-model that knows nothing of what is asked."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit

from metatoken_node.camera.mosaic import SIDE_PX, WHOLE, resized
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
from metatoken_node.sources.vlm.phrases import question_about, scene_questions
from metatoken_node.types import Pixels, Reason, Sighting

_TREES = "questions"
# In log-odds against the likeliest token. A reply may well begin "There is", and still mean yes.
_LEAST_YES_OR_NO = -5
USUAL_LOG_ODDS = -3.0
"""That any one thing is in a frame. In the fitting photos it is there half the time."""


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
    """The further things and scenes that a config watches for."""

    def __init__(self, model: VisionLanguageModel, config: WatchConfig) -> None:
        self._model, self._phrases = model, config.things or ()
        self._meta_model = load_question_model(model, config.bundle)[1]
        self._scenes = {each: asked for each in self._phrases if (asked := scene_questions(each))}
        self._things = [each for each in self._phrases if each not in self._scenes]
        self.questions = list(map(question_about, self._things))
        """Those to put to the mosaic, whose bands show small things larger."""
        self._blank_margins = blank_margins(model, self.questions) if self.questions else []

    def sightings(
        self, image: Pixels, answers: Sequence[Prediction], unseen: Reason | None = None
    ) -> tuple[Sighting, ...]:
        """`image` is the upright frame, and `answers` are to `questions`."""
        if unseen:
            return tuple(Sighting(each, None, unseen) for each in self._phrases)
        found = self._of_things(answers) | self._of_scenes(image)
        return tuple(found[each] for each in self._phrases)

    def _of_things(self, answers: Sequence[Prediction]) -> dict[str, Sighting]:
        rows = [
            question_features(self._model, answer, blank)
            for answer, blank in zip(answers, self._blank_margins, strict=True)
        ]
        log_odds = logit(self._meta_model.probabilities(rows)) + USUAL_LOG_ODDS
        return {
            thing: self._sighting(thing, own, [answer])
            for thing, own, answer in zip(self._things, log_odds, answers, strict=True)
        }

    def _of_scenes(self, image: Pixels) -> dict[str, Sighting]:
        """From the whole frame as it is, with its sky and its own light, in a pass of its own."""
        if not (questions := sorted({each for asked in self._scenes.values() for each in asked})):
            return {}
        output = self._model.ask(resized(image, SIDE_PX, SIDE_PX), WHOLE, questions)
        answers, found = dict(zip(questions, output.answers, strict=True)), {}
        for phrase, asked in self._scenes.items():
            own = [answers[each] for each in asked]
            margin, *opposite = map(self._model.yes_margin, own)
            found[phrase] = self._sighting(phrase, margin - sum(opposite), own)
        return found

    def _sighting(self, phrase: str, log_odds: float, answers: Sequence[Prediction]) -> Sighting:
        if math.isnan(log_odds):
            return Sighting(phrase, None, Reason.FAULT)
        if min(map(self._model.yes_or_no, answers)) < _LEAST_YES_OR_NO:
            return Sighting(phrase, None, Reason.REFUSED)
        return Sighting(phrase, float(expit(log_odds)))
