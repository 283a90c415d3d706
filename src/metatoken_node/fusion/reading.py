"""The evidence on one frame, put together as the features that the meta-models read."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from metatoken_node.camera.regions import Crop
from metatoken_node.fusion.people import PERSON_FEATURES, Candidates
from metatoken_node.scoring.meta_model import Features, MetaModel
from metatoken_node.sources.evidence import Evidence, Reply
from metatoken_node.sources.vlm.metatoken import REPLY_FEATURES
from metatoken_node.sources.vlm.patches import EVIDENCE_FEATURES, Patches
from metatoken_node.types import SOURCES, Numbers, Region, SourceName

REGIONS, CELLS, BOXES = "regions", "cells", "boxes"
"""The trees that score the four quadrants, any other region, and a box that patches voted for."""
PARTS = ("logit", "metatoken", "evidence")
"""Trees that only `evaluate` runs, each on a part of the language model's features."""


def meta_model_name(kind: str, sources: Collection[SourceName]) -> str:
    return kind if set(sources) == {"vlm"} else f"{kind}_from_{'_and_'.join(sorted(sources))}"


def meta_models_for(
    sources: Collection[SourceName],
) -> Iterator[tuple[str, str, tuple[SourceName, ...]]]:
    """Name, kind and sources. Each source has its own too, for when the other fails."""
    for count in range(len(sources), 0, -1):
        for some in combinations(sorted(sources), count):
            for kind in (REGIONS, CELLS):
                yield meta_model_name(kind, some), kind, some


def known_features(kind: str, sources: Collection[SourceName], has_patches: bool) -> set[str]:
    """Apart from attention, whose names depend on the model."""
    names = {"is_far", "light", *(("cell_width", "cell_height") if kind == CELLS else ())}
    if "boxes" in sources:
        names.update(PERSON_FEATURES)
    if "vlm" in sources:
        names.update(("yes_margin",) if kind == CELLS else REPLY_FEATURES)
        names.update(EVIDENCE_FEATURES if has_patches else ())
    return names


@dataclass(frozen=True)
class Reading:
    crop: Crop
    light: Sequence[float]
    """Of each quadrant."""
    candidates: Candidates | None = None
    replies: tuple[Reply, ...] = ()
    patches: Patches | None = None
    patch_box_logits: Numbers | None = None

    @classmethod
    def of(
        cls,
        crop: Crop,
        light: Sequence[float],
        evidence: Iterable[Evidence],
        meta_models: Mapping[str, MetaModel],
    ) -> "Reading":
        reading = cls(crop, light)
        for each in evidence:
            if each.objects:
                reading = replace(reading, candidates=Candidates.of(each.objects, crop))
            if each.replies:
                reading = replace(reading, replies=each.replies)
            if each.patches:
                logits = meta_models[BOXES].log_odds(each.patches.box_features)
                reading = replace(reading, patches=each.patches, patch_box_logits=logits)
        return reading

    @property
    def sources(self) -> tuple[SourceName, ...]:
        is_there = {"boxes": self.candidates, "vlm": self.replies}
        return tuple(name for name in SOURCES if is_there[name])

    def reply_on(self, region: Region) -> Reply | None:
        return self.replies[self.crop.quadrant_holding(region)] if self.replies else None

    def is_refused(self, region: Region) -> bool:
        replies = zip(self.crop.quadrants, self.replies, strict=False)
        return any(reply.is_refusal and each.box.overlap(region.box) for each, reply in replies)

    def features(self, region: Region, kind: str) -> Features:
        """A cell takes its reply and its light from the quadrant that holds most of it."""
        index, height_px = self.crop.quadrant_holding(region), self.crop.size[1]
        row = {"is_far": float(region.band == "far"), "light": self.light[index]}
        if kind == CELLS:
            quadrant = self.crop.quadrants[index].box
            row["cell_width"] = region.box.width / quadrant.width
            row["cell_height"] = region.box.height / quadrant.height
        if self.replies:
            reply = self.replies[index].features
            row |= {"yes_margin": reply["yes_margin"]} if kind == CELLS else reply
        if self.patches and self.patch_box_logits is not None:
            row |= self.patches.features(region, self.patch_box_logits, height_px)
        if self.candidates:
            row |= self.candidates.features(region, height_px)
        return row
