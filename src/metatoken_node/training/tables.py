"""The scored regions of many views, a row each, as the meta-models are fitted on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metatoken_node.camera.labels import region_label
from metatoken_node.camera.mosaic import Layout
from metatoken_node.fusion.bundle import Bundle
from metatoken_node.fusion.reading import CELLS, REGIONS, Reading
from metatoken_node.scoring.meta_model import Features
from metatoken_node.training.cached_model import load_patches
from metatoken_node.training.samples import Sample
from metatoken_node.types import Flags


@dataclass(frozen=True)
class Rows:
    features: list[Features]
    truth: Flags
    bands: NDArray[np.str_]
    samples: NDArray[np.intp]
    """The index of each row's view."""


def scored_rows(samples: Sequence[Sample], readings: Sequence[Reading]) -> dict[str, Rows]:
    """Those of the quadrants, and those of cells."""
    found: dict[str, list[tuple[Features, bool, str, int]]] = {REGIONS: [], CELLS: []}
    for index, (sample, reading) in enumerate(zip(samples, readings, strict=True)):
        for kind, regions in ((REGIONS, sample.quadrants), (CELLS, sample.cells)):
            for region, row in zip(regions, reading.rows(regions, kind), strict=True):
                truth = region_label(region, sample.labels, sample.crop.size[1])
                if truth is not None and not reading.is_refused(region):
                    found[kind].append((row, truth, region.band, index))
    return {
        kind: Rows(
            [row[0] for row in rows],
            *(
                np.array([row[at] for row in rows], form)
                for at, form in ((1, bool), (2, str), (3, np.intp))
            ),
        )
        for kind, rows in found.items()
    }


def read_rows(bundle: Bundle, samples: Sequence[Sample], layout: Layout) -> dict[str, Rows]:
    readings = []
    for sample in samples:
        if head := bundle.evidence:
            guesses = head.guesser(load_patches(sample.outputs))
            sample = sample.with_patches(guesses, head.refiner, layout)
        readings.append(Reading.of(sample.vlm, bundle.meta_models))
    return scored_rows(samples, readings)
