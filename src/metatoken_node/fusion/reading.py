"""The evidence on one frame, put together as the features that the meta-models read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from metatoken_node.camera.regions import Crop
from metatoken_node.scoring.meta_model import Features, MetaModel
from metatoken_node.sources.evidence import Evidence
from metatoken_node.types import Numbers, Region

REGIONS, CELLS, BOXES = "regions", "cells", "boxes"
"""The trees that score the four quadrants, any other region, and a box that patches voted for."""
CELL_FEATURES = ("is_far", "yes_margin", "cell_width", "cell_height")


@dataclass(frozen=True)
class Reading:
    crop: Crop
    vlm: Evidence
    patch_box_logits: Numbers

    @classmethod
    def of(cls, vlm: Evidence, meta_models: Mapping[str, MetaModel]) -> "Reading":
        logits = np.empty(0)
        if vlm.patches:
            logits = meta_models[BOXES].log_odds(vlm.patches.box_features)
        return cls(vlm.crop, vlm, logits)

    def kind(self, regions: Sequence[Region]) -> str:
        return REGIONS if tuple(regions) == self.crop.quadrants else CELLS

    def rows(self, regions: Sequence[Region], kind: str) -> list[Features]:
        """For the quadrants, or for any cells within them."""
        rows: list[Features] = []
        for region in regions:
            index = self.crop.quadrant_holding(region)
            reply, row = self.vlm.replies[index].features, {"is_far": float(region.band == "far")}
            if kind == REGIONS:
                row |= reply
            else:
                quadrant = self.crop.quadrants[index].box
                row["yes_margin"] = reply["yes_margin"]
                row["cell_width"] = region.box.width / quadrant.width
                row["cell_height"] = region.box.height / quadrant.height
            if patches := self.vlm.patches:
                row |= patches.features(region.box, self.patch_box_logits, self.crop.size[1])
            rows.append(row)
        return rows

    def is_refused(self, region: Region) -> bool:
        replies = zip(self.crop.quadrants, self.vlm.replies, strict=True)
        return any(reply.is_refusal and each.box.overlap(region.box) for each, reply in replies)
