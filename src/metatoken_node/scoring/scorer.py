"""A bundle put to work on the model's outputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metatoken_node.geometry.mosaic import Layout
from metatoken_node.scoring.bundle import BOXES, CELLS, REGIONS, Bundle
from metatoken_node.scoring.evidence import Evidence
from metatoken_node.scoring.meta_model import Features, MetaModel, cell_features
from metatoken_node.types import Floats, Numbers, Reason, Region, Score


@dataclass(frozen=True)
class Reading:
    """All the features of one upright frame."""

    asked: tuple[Region, ...]
    height_px: int
    replies: tuple[Features, ...]
    evidence: Evidence | None
    box_logits: Numbers

    def rows(self, regions: Sequence[Region]) -> list[Features]:
        """For the regions that the model was asked about, or for any cells within them."""
        replies = self.replies
        if tuple(regions) != self.asked:
            replies = tuple(cell_features(cell, self.asked, self.replies) for cell in regions)
        if not self.evidence:
            return list(replies)
        return [
            {**reply, **self.evidence.features(region.box, self.box_logits, self.height_px)}
            for region, reply in zip(regions, replies, strict=True)
        ]

    def meta_model_for(self, regions: Sequence[Region]) -> str:
        return REGIONS if tuple(regions) == self.asked else CELLS


class Scorer:
    def __init__(self, bundle: Bundle, layout: Layout) -> None:
        self.bundle, self._layout = bundle, layout
        self.guesser = bundle.evidence.guesser if bundle.evidence else None

    def meta_model(self, name: str) -> MetaModel:
        return self.bundle.meta_models[name]

    def read(
        self, guesses: Floats, replies: Sequence[Features], asked: Sequence[Region], height_px: int
    ) -> Reading:
        """`guesses` are what `guesser` makes of the patches."""
        if not (head := self.bundle.evidence):
            return Reading(tuple(asked), height_px, tuple(replies), None, np.empty(0))
        evidence = Evidence.of(guesses, head.refiner, asked, self._layout)
        box_logits = self.meta_model(BOXES).log_odds(evidence.box_features)
        return Reading(tuple(asked), height_px, tuple(replies), evidence, box_logits)

    def scores(self, reading: Reading, regions: Sequence[Region]) -> list[Score | Reason]:
        rows, meta_model = reading.rows(regions), self.meta_model(reading.meta_model_for(regions))
        prior = self.bundle.manifest.answer_prior
        return [
            Reason.FAULT
            if math.isnan(p)
            else Score(p, "yes" if row["yes_margin"] > prior else "no", why)
            for row, p, why in zip(
                rows, meta_model.probabilities(rows).tolist(), meta_model.causes(rows), strict=True
            )
        ]
