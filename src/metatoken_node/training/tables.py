"""The scored regions of many scenes, a row each, as the meta-models are fitted on them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metatoken_node.camera.labels import region_label
from metatoken_node.fusion.bundle import Bundle
from metatoken_node.fusion.detections import guarded_by
from metatoken_node.fusion.reading import BOXES, CELLS, REGIONS, Reading
from metatoken_node.scoring.meta_model import Features
from metatoken_node.sources.models import Models
from metatoken_node.training.samples import Sample
from metatoken_node.types import Flags, SourceName


@dataclass(frozen=True)
class Rows:
    features: list[Features]
    truth: Flags
    bands: NDArray[np.str_]
    samples: NDArray[np.intp]
    """The index of each row's scene."""
    is_guarded: Flags
    """Whether one of the detector's boxes keeps the region from being clear."""

    def may_be_clear(self, sources: Collection[SourceName]) -> Flags:
        return ~(self.is_guarded & ("boxes" in sources))


def scored_rows(
    samples: Sequence[Sample], readings: Sequence[Reading], box_scaling: tuple[float, float]
) -> dict[str, Rows]:
    """Those of the quadrants, and those of cells."""
    found: dict[str, list[tuple[Features, bool, str, int, bool]]] = {REGIONS: [], CELLS: []}
    for index, (sample, reading) in enumerate(zip(samples, readings, strict=True)):
        people, height_px = reading.candidates, sample.crop.size[1]
        guarded = (
            guarded_by(people.outlines, people.scores(box_scaling), height_px) if people else []
        )
        for kind, regions in ((REGIONS, sample.quadrants), (CELLS, sample.cells)):
            for region in regions:
                truth = region_label(region, sample.labels, height_px)
                if truth is not None and not reading.is_refused(region):
                    features, is_guarded = (
                        reading.features(region, kind),
                        any(map(region.box.overlap, guarded)),
                    )
                    found[kind].append((features, truth, region.band, index, is_guarded))
    return {
        kind: Rows(
            [row[0] for row in rows],
            *(
                np.array([row[at] for row in rows], form)
                for at, form in enumerate((bool, str, np.intp, bool), 1)
            ),
        )
        for kind, rows in found.items()
    }


def read_rows(bundle: Bundle, samples: Sequence[Sample], models: Models) -> dict[str, Rows]:
    readings = [read_by(bundle, each, models) for each in samples]
    return scored_rows(samples, readings, bundle.manifest.box_scaling)


def read_by(bundle: Bundle, sample: Sample, models: Models) -> Reading:
    if not (head := bundle.evidence):
        return sample.reading()
    guesses = head.guesser(sample.patch_features())
    patches = sample.patches(guesses, head.refiner, models.vlm.layout)
    return sample.reading(patches, bundle.meta_models[BOXES].log_odds(patches.box_features))
