"""Visual evidence: the patches that look like a pedestrian, and the boxes that they make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from metatoken_node.camera.labels import SMALLEST_HEIGHT
from metatoken_node.camera.mosaic import Layout
from metatoken_node.camera.overlap import sides
from metatoken_node.camera.shapes import SMALLEST_SHARE, area_in, share_of_people
from metatoken_node.scoring.network import HIDDEN_UNITS, Network
from metatoken_node.sources.vlm import patch_boxes
from metatoken_node.types import Boxes, Floats, Numbers, Pixels, Region

_RANKS = (1, 2, 4, 8)
_NO_BOX = -8.0
EVIDENCE_FEATURES = (
    *(f"evidence_{each}" for each in (*_RANKS, "upright", "above")),
    *("box_touching", "box_just_above", "box_partly_inside", "box_inside"),
    *("box_count", "box_best_patch", "box_support"),
)


@dataclass(frozen=True)
class EvidenceHead:
    guesser: Network
    """For a patch: the logit that it is on a pedestrian, and their four edges."""
    refiner: Network
    """Corrects a patch's edges by what the patches around it say."""

    def check_shapes(self) -> None:
        self.guesser.check_shape(None, 2 * HIDDEN_UNITS, 5)
        self.refiner.check_shape(patch_boxes.SURROUNDINGS, None, 4)


@dataclass(frozen=True)
class Patches:
    """Of one upright frame."""

    places: Boxes
    logits: Floats
    upright_logits: Floats
    """The lesser of a patch's and that of the one below: true evidence seldom comes alone."""
    boxes: Boxes
    box_features: Numbers
    heat: tuple[Pixels, ...]
    """For each quadrant, as in `HeatMap`."""

    @classmethod
    def of(
        cls, guesses: Floats, refiner: Network, regions: Sequence[Region], layout: Layout
    ) -> "Patches":
        guesses = guesses.reshape(-1, guesses.shape[-1])
        patches, logits = layout.patch_boxes(regions), guesses[:, 0]
        chosen = patch_boxes.voters(logits)
        edges = refiner(patch_boxes.surroundings(guesses, chosen, layout))
        below = np.append(logits, logits.min())[layout.neighbours(((1, 0),))[:, 0]]
        levels = np.asarray(expit(logits - patch_boxes.LOGIT_EXCESS) * 255, np.uint8)
        heat = tuple(levels[layout.patches[each.name]] for each in regions)
        voted = patch_boxes.vote(patches, logits, chosen, edges)
        return cls(patches, logits, np.minimum(logits, below), *voted, heat)

    def features(
        self, region: Region, box_logits: Numbers, frame_height_px: int
    ) -> dict[str, float]:
        """What the patches and the boxes say of any part of the watched area."""
        cover, box = area_in(self.places, region), region.box
        inside = cover >= cover.max() / 2
        ranked = np.sort(self.logits[inside])[::-1]
        # Legs just inside a close region are hard to see, but the body above them is not.
        outline = tuple((x, y - 1) for x, y in region.outline)
        raised = replace(region, box=box._replace(top=box.top - 1), outline=outline)
        rim = ~inside & (area_in(self.places, raised) > 1e-6)
        share, heights_px = share_of_people(self.boxes, region), sides(self.boxes)[:, 1]
        tall = heights_px / frame_height_px / SMALLEST_HEIGHT
        held = share / SMALLEST_SHARE
        stretched = self.boxes + np.outer(heights_px, (0, 0, 0, 0.15))
        likely_held = (held > 0.6) & (tall > 0.8)

        def best(where: np.ndarray, values: Numbers = box_logits) -> float:
            return float(values[where].max(initial=_NO_BOX))

        return {
            **{f"evidence_{rank}": float(ranked[:rank][-1]) for rank in _RANKS},
            "evidence_upright": float(self.upright_logits[inside].max()),
            "evidence_above": float(self.logits[rim].max() if rim.any() else ranked[0]),
            "box_touching": best(share > 0),
            "box_just_above": best(share_of_people(stretched, region) > 0),
            "box_partly_inside": best((held > 0.5) & (tall > 0.7)),
            "box_inside": best((held > 1) & (tall > 1)),
            "box_count": float(
                expit(box_logits) @ (np.minimum(held, 1) * np.minimum(tall, 1) ** 2)
            ),
            "box_best_patch": best(
                likely_held, self.box_features[:, patch_boxes.BOX_FEATURES.index("best")]
            ),
            "box_support": best(
                likely_held, self.box_features[:, patch_boxes.BOX_FEATURES.index("support")]
            ),
        }
