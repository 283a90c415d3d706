"""Small fitted networks that say, cell by cell, where the camera's picture is spoilt."""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np

from metatoken_node.camera.view import View
from metatoken_node.scoring.archive import BoxBinding, Contents, read_archive, write_archive
from metatoken_node.scoring.network import Network
from metatoken_node.shipped import CALIBRATION
from metatoken_node.types import Boxes, Floats

SHIPPED_SIGHT = CALIBRATION / "sight.bundle"
_PARTS = "alone", "with_boxes"


class SightManifest(Contents):
    kind: str = "sight"
    box_binding: BoxBinding
    thresholds: tuple[float, float]
    """The mean logit over a person that hides them: from the picture alone, and with DETR."""


@dataclass(frozen=True)
class Sight:
    """No camera's bundle holds this, so that it serves every bundle and every choice of sources."""

    manifest: SightManifest
    alone: Network
    with_boxes: Network

    def hiding_places(self, view: View, cells: Floats | None = None) -> Boxes:
        """Where someone could stand unseen. `cells` are DETR's features, on the view's grid."""
        places, logits = self.places(view, cells)
        return places[~(logits < self.manifest.thresholds[cells is not None])]

    def places(self, view: View, cells: Floats | None) -> tuple[Boxes, Floats]:
        if cells is None:
            return view.grid.places(self.alone(view.textures)[..., 0])
        return view.grid.places(self.with_boxes(np.dstack([view.textures, cells]))[..., 0])

    def save(self, path: Path) -> None:
        arrays = {
            f"{part}.{name}": array.astype(np.float32)
            for part in _PARTS
            for name, array in vars(getattr(self, part)).items()
        }
        write_archive(path, self.manifest, {}, arrays)

    @classmethod
    def read(cls, path: Path) -> "Sight":
        with read_archive(path, SightManifest) as (manifest, _, arrays):
            names = [each.name for each in fields(Network)]
            networks = (Network(*(arrays[f"{part}.{name}"] for name in names)) for part in _PARTS)
            return cls(manifest, *networks)


@cache
def shipped_sight() -> Sight:
    return Sight.read(SHIPPED_SIGHT)
