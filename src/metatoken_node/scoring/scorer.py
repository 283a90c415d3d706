"""A bundle put to work on the model's outputs."""

import math
from collections.abc import Sequence

from metatoken_node.scoring.bundle import Bundle
from metatoken_node.scoring.evidence import evidence_features
from metatoken_node.scoring.meta_model import MetaModel, reply_features
from metatoken_node.types import Floats, Reason, Region, Score
from metatoken_node.vlm.model import ModelOutput, VisionLanguageModel


class Scorer:
    def __init__(self, bundle: Bundle, model: VisionLanguageModel) -> None:
        self._bundle, self._model = bundle, model
        self._meta_model = MetaModel(bundle.trees, bundle.manifest.slope, bundle.manifest.intercept)

    def score(
        self, output: ModelOutput, regions: Sequence[Region]
    ) -> tuple[list[Score | Reason], Floats | None]:
        """A score for each region, and the patches' logits."""
        # The regions share one encoder pass, so an overflow anywhere taints them all.
        if not output.is_finite:
            return [Reason.FAULT] * len(regions), None
        logits = self._bundle.evidence.logits(output.patches)
        evidence = evidence_features(logits, regions)
        rows = [
            reply_features(prediction, self._model.yes_margin(prediction), region) | seen
            for prediction, region, seen in zip(output.predictions, regions, evidence, strict=True)
        ]
        probabilities = self._meta_model.p_pedestrian(rows).tolist()
        scores: list[Score | Reason] = []
        causes = self._meta_model.causes(rows)
        for prediction, row, p, why in zip(
            output.predictions, rows, probabilities, causes, strict=True
        ):
            if math.isnan(p):
                scores.append(Reason.FAULT)
            elif self._model.refuses(prediction):
                scores.append(Reason.REFUSED)
            else:
                says_yes = row["yes_margin"] > self._bundle.manifest.answer_prior
                scores.append(Score(p, "yes" if says_yes else "no", why))
        return scores, logits
