"""Caption bundles: the probability that each object named in a caption is hallucinated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy.special import expit

from metatoken_node.captions.captioner import PROMPT, Caption
from metatoken_node.scoring.archive import (
    Binding,
    Contents,
    check_binding,
    read_archive,
    write_archive,
)
from metatoken_node.scoring.meta_model import Features, MetaModel, as_table
from metatoken_node.sources.vlm.metatoken import category_features
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.types import Floats, Numbers

KNOWN, GENERAL = "known", "general"
"""The trees for a category that was fitted on, and for any other."""
CLIP = "CLIP"
_FEATURES = {
    *"IHPNLCSVERMD",
    CLIP,
    "yes_margin",
    "is_sampled",
    "probe",
    "evidence_best",
    "evidence_mean",
}


class CaptionManifest(Contents):
    COMMAND: ClassVar[str] = "calibrate-captions PHOTOS"
    kind: str = "captions"
    categories: tuple[str, ...]
    scalings: dict[str, tuple[float, float]]
    """For each set of trees, the slope and intercept that calibrate it."""
    doubt_from: float
    """The probability from which an object is doubted."""
    clip: str | None = None


@dataclass(frozen=True)
class Probes:
    """Linear parts, whose last row is the bias."""

    co_occurrence: Numbers
    """(categories, categories)"""
    hidden: Floats
    """(hidden features + 1,): the log-odds that a mention is true."""
    evidence: Floats
    """(token width + 1, categories): whether an image token shows each category."""

    def rows(self, caption: Caption, categories: Sequence[str]) -> list[Features]:
        numbers = {name: index for index, name in enumerate(categories)}
        named = [numbers[each.category] for each in caption.names if each.category in numbers]
        shown = np.sort(caption.image @ self.evidence[:-1] + self.evidence[-1], axis=0)
        rows: list[Features] = []
        for name, features, hidden in zip(
            caption.names, caption.features, caption.hidden, strict=True
        ):
            row = features | {"probe": float(hidden @ self.hidden[:-1] + self.hidden[-1])}
            if (own := numbers.get(name.category)) is not None:
                row |= category_features(own, named, self.co_occurrence)
                row |= {"evidence_best": shown[-1, own], "evidence_mean": shown[:, own].mean()}
            rows.append(row)
        return rows


@dataclass(frozen=True)
class CaptionBundle:
    manifest: CaptionManifest
    trees: Mapping[str, str]
    probes: Probes

    def save(self, path: Path) -> None:
        write_archive(path, self.manifest, self.trees, vars(self.probes))

    @classmethod
    def load(cls, model: VisionLanguageModel, path: Path | None) -> "CaptionBundle":
        path = path or CaptionManifest.shipped(model.config, "captions")
        binding = caption_binding(model)
        with read_archive(path, CaptionManifest) as (manifest, trees, arrays):
            check_binding(path, manifest.binding, binding, manifest.COMMAND)
            probes = Probes(*(arrays[each.name] for each in fields(Probes)))
            count, width = len(manifest.categories), model.embed([0]).shape[1]
            states = 3 * len(binding.attention_layers) * width
            expected = [(count, count), (states + 1,), (width + 1, count)]
            if [each.shape for each in vars(probes).values()] != expected:
                raise ValueError("its arrays do not fit the model or the categories")
            bundle = cls(manifest, {name: trees[name] for name in (KNOWN, GENERAL)}, probes)
            for meta_model in bundle._meta_models:
                meta_model.check_reads(_FEATURES)
            return bundle

    def p_hallucination(self, caption: Caption) -> Numbers:
        """1 for a mention that cannot be scored."""
        rows = self.probes.rows(caption, self.manifest.categories)
        known, general = (
            by_category(caption, model.log_odds(as_table(rows, model.names)))
            for model in self._meta_models
        )
        p: Numbers = expit(-np.where(np.isnan(known), general, known))
        return np.nan_to_num(p, nan=1)

    @cached_property
    def _meta_models(self) -> list[MetaModel]:
        return [
            MetaModel(self.trees[name], *self.manifest.scalings[name]) for name in (KNOWN, GENERAL)
        ]


def caption_binding(model: VisionLanguageModel) -> Binding:
    return model.binding(prompt=PROMPT, layout="whole", patch_layers=())


def by_category(caption: Caption, log_odds: Numbers) -> Numbers:
    """An object is in the image or not, so all its mentions share their mean."""
    _, index = np.unique([each.category for each in caption.names], return_inverse=True)
    return np.asarray((np.bincount(index, log_odds) / np.bincount(index))[index])
