"""Scenes after the sources have seen them, just as they see a camera's frames."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from metatoken_node.camera.cells import cell, grid
from metatoken_node.camera.labels import Label
from metatoken_node.camera.mosaic import Layout
from metatoken_node.camera.regions import Crop
from metatoken_node.config import WatchConfig
from metatoken_node.errors import CorruptImageError, MetaTokenError
from metatoken_node.fusion.reading import Reading
from metatoken_node.scoring.network import Network
from metatoken_node.sources.evidence import Evidence
from metatoken_node.sources.vlm.patches import Patches
from metatoken_node.sources.vlm.source import shown
from metatoken_node.training.cached_model import CachedModels, load_patches
from metatoken_node.training.scenes import Kind, PlannedScene
from metatoken_node.types import Box, Floats, Numbers, Region, SourceName

_RANDOM_CELLS = 5
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    group: str
    kind: Kind
    labels: tuple[Label, ...]
    crop: Crop
    light: tuple[float, ...]
    quadrants: tuple[Region, ...]
    cells: tuple[Region, ...]
    """Of both, only those that show anything."""
    evidence: tuple[Evidence, ...]
    """The language model's has no patches, since those depend on the head that is being fitted."""
    outputs: Path | None
    """The language model's, cached. Its patches are too large to keep in memory."""
    stamp_ns: int | None = None

    def patch_features(self) -> Floats:
        assert self.outputs
        return load_patches(self.outputs)

    def patches(self, guesses: Floats, refiner: Network, layout: Layout) -> Patches:
        return Patches.of(guesses, refiner, self.crop.quadrants, layout)

    def reading(self, patches: Patches | None = None, logits: Numbers | None = None) -> Reading:
        """`logits` are of the boxes that `patches` voted for."""
        reading = Reading.of(self.crop, self.light, self.evidence, {})
        return replace(reading, patches=patches, patch_box_logits=logits)


def run_sources(
    plans: Iterable[PlannedScene], models: CachedModels, names: Collection[SourceName]
) -> list[Sample]:
    sources = [models.source(name, {}, WatchConfig()) for name in names]
    samples: list[Sample] = []
    for plan in tqdm(plans, "Running the models", unit="scene", disable=None):
        try:
            scene = plan.make()
        except CorruptImageError as error:
            _log.warning("Left out: %s", error)
            continue
        view = scene.view()
        evidence = tuple(source.observe([view])[0] for source in sources)
        if faulty := next((each for each in evidence if each.fault), None):
            raise MetaTokenError(f"{plan.group}: {faulty.source}: {faulty.fault}")
        quadrants, cells = (
            tuple(filter(view.shows, each))
            for each in (view.crop.quadrants, _cells(view.crop, plan.kind, seed=len(samples)))
        )
        outputs = models.vlm.path(shown(view, models.vlm.layout)) if "vlm" in names else None
        seen = view.crop, view.light, quadrants, cells, evidence, outputs
        samples.append(Sample(plan.group, plan.kind, scene.labels, *seen, plan.stamp_ns))
    return samples


def _cells(crop: Crop, kind: Kind, seed: int) -> list[Region]:
    """Rectangles of any size, as users may draw them, and the grid on a recorded frame."""
    random, quadrants = np.random.default_rng(seed), crop.quadrants
    watched = crop.watched
    cells = list(grid(quadrants)) if kind == "recorded" else []
    for _ in range(_RANDOM_CELLS):
        size = np.exp(random.uniform(np.log([0.08, 0.15]), 0)) * (watched.width, watched.height)
        corner = watched[:2] + random.random(2) * ((watched.width, watched.height) - size)
        cells.append(cell("", Box(*corner, *(corner + size)), quadrants))
    return cells
