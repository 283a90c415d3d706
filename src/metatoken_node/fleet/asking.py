"""A question put to the language model about frames of an index, which keeps the answers."""

import hashlib
import json
from contextlib import ExitStack, closing, suppress
from functools import cached_property

import numpy as np
from tqdm import tqdm

from metatoken_node.config import Config
from metatoken_node.fleet.index import Index, Rows
from metatoken_node.fleet.proxy import MOST_ANSWERS, asked_sparingly
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.sources.vlm.phrases import question_about, scene_questions
from metatoken_node.sources.vlm.questions import Watchlist, shipped_questions
from metatoken_node.sources.vlm.source import shown
from metatoken_node.system.files import checksum
from metatoken_node.types import Numbers


class Asker:
    def __init__(self, index: Index, phrase: str, config: Config) -> None:
        self._index, self._phrase, self._config = index, phrase, config
        self._questions = scene_questions(phrase) or (question_about(phrase),)
        bundle = checksum(config.watch.bundle or shipped_questions(config.model))
        self._path = index.folder / "answers" / f"{_digest(repr((self._questions, bundle)))}.jsonl"
        self._owned = ExitStack()
        self._known: dict[str, float] = {}
        self._searches: dict[str, list[int]] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, KeyError):  # A line that a kill has cut.
                kept = json.loads(line)
                self._known |= kept["answers"]
                self._searches |= kept.get("asked", {})
        self.new_answers = 0

    def scores(self, rows: Rows) -> Numbers:
        """For each its probability, or NaN if it was not asked."""
        scope, found = self._index.digest(rows), np.full(len(rows), np.nan)
        with (
            self._owned,
            tqdm(desc="Asking", unit="frame", disable=None, delay=1) as self._progress,
        ):
            if scope in self._searches:
                found[self._searches[scope]] = self._ask(rows[self._searches[scope]])
                return found
            most = MOST_ANSWERS // len(self._questions)
            self._progress.total = min(most, len(rows))
            found = asked_sparingly(self._index, rows, self._ask, most)
        self._keep({"answers": {}, "asked": {scope: np.flatnonzero(~np.isnan(found)).tolist()}})
        return found

    def _ask(self, rows: Rows) -> Numbers:
        keys = list(map(self._index.key, rows))
        for row, key in zip(rows, keys, strict=True):
            if key not in self._known:
                self._known[key] = self._answer(row)
                self._keep({"answers": {key: self._known[key]}})
                self.new_answers += len(self._questions)
            self._progress.update()
        return np.array([self._known[key] for key in keys], float)

    def _answer(self, row: int) -> float:
        (model, watchlist), view, answers = self._loaded, self._index.view(row), []
        if watchlist.questions:
            answers = model.ask(shown(view, model.layout), questions=watchlist.questions).answers
        return watchlist.sightings(view.image, answers)[0].p_present or 0

    @cached_property
    def _loaded(self) -> tuple[VisionLanguageModel, Watchlist]:
        model = self._owned.enter_context(closing(VisionLanguageModel(self._config.model)))
        watch = self._config.watch.model_copy(update={"things": (self._phrase,)})
        return model, Watchlist(model, watch)

    def _keep(self, record: object) -> None:
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("a") as file:
            file.write(f"\n{json.dumps(record)}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]
