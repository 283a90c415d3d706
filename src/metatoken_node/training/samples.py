"""Scenes after the sources have seen them, just as they see a camera's frames."""

import logging
from collections.abc import Iterable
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
from metatoken_node.sources.evidence import Evidence
from metatoken_node.sources.vlm.network import Network
from metatoken_node.sources.vlm.patches import Patches
from metatoken_node.sources.vlm.source import VlmSource, shown
from metatoken_node.training.cached_model import CachedModels
from metatoken_node.training.scenes import Kind, PlannedScene
from metatoken_node.types import Box, Floats, Region

_RANDOM_CELLS = 5
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    group: str
    kind: Kind
    labels: tuple[Label, ...]
    crop: Crop
    quadrants: tuple[Region, ...]
    cells: tuple[Region, ...]
    """Of both, only those that the camera sees: no meta-model is ever asked about the others."""
    vlm: Evidence
    """Without patches, until `with_patches`."""
    outputs: Path
    """The language model's, cached. Its patches are too large to keep in memory."""

    def with_patches(self, guesses: Floats, refiner: Network, layout: Layout) -> "Sample":
        patches = Patches.of(guesses, refiner, self.crop.quadrants, layout)
        return replace(self, vlm=replace(self.vlm, patches=patches))


def run_sources(plans: Iterable[PlannedScene], models: CachedModels) -> list[Sample]:
    samples: list[Sample] = []
    for plan in tqdm(plans, "Running the models", unit="view", disable=None):
        try:
            samples.append(_sample(plan, models, seed=len(samples)))
        except CorruptImageError as error:
            _log.warning("Left out: %s", error)
    return samples


def _sample(plan: PlannedScene, models: CachedModels, seed: int) -> Sample:
    scene = plan.make()
    view = scene.view()
    [vlm] = VlmSource(models.vlm, {}, WatchConfig()).observe([view])
    if vlm.fault:
        raise MetaTokenError(f"{plan.group}: {vlm.source}: {vlm.fault}")
    quadrants, cells = (
        tuple(filter(view.sees, each))
        for each in (view.crop.quadrants, _cells(view.crop, plan.kind, seed))
    )
    outputs = models.vlm.path(shown(view, models.vlm.layout))
    return Sample(plan.group, plan.kind, scene.labels, view.crop, quadrants, cells, vlm, outputs)


def _cells(crop: Crop, kind: Kind, seed: int) -> list[Region]:
    """Rectangles of any size, as users may draw them, and the grid on a recorded frame."""
    random, quadrants = np.random.default_rng(seed), crop.quadrants
    watched = Box(*quadrants[0].box[:2], *quadrants[-1].box[2:])
    cells = list(grid(quadrants)) if kind == "recorded" else []
    for _ in range(_RANDOM_CELLS):
        size = np.exp(random.uniform(np.log([0.08, 0.15]), 0)) * (watched.width, watched.height)
        corner = watched[:2] + random.random(2) * ((watched.width, watched.height) - size)
        cells.append(cell("", Box(*corner, *(corner + size)), quadrants))
    return cells
