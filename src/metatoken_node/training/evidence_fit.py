"""Fit the evidence head and the box scorer on patches that are labelled from boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from metatoken_node.camera.mosaic import Layout
from metatoken_node.camera.overlap import covered
from metatoken_node.errors import MetaTokenError
from metatoken_node.fusion.reading import BOXES, Reading
from metatoken_node.scoring.network import Network
from metatoken_node.sources.vlm import patch_boxes as boxes
from metatoken_node.sources.vlm.patches import EvidenceHead
from metatoken_node.training.labels import box_truth
from metatoken_node.training.meta_fit import cross_fit
from metatoken_node.training.network_fit import fit_network
from metatoken_node.training.samples import Sample
from metatoken_node.types import Box, Floats

# Few patches of each pedestrian, so that small ones count as much as large ones.
_PRESENCE_PATCHES, _EDGE_PATCHES, _EDGE_PATCHES_NOT_UPRIGHT = 6, 10, 3
_BACKGROUND_PATCHES = 72
_SMALLEST_COVER = 0.2
# A patch cannot tell where someone ends who fills a quarter of the tile.
_WIDEST_PATCHES = 8


@dataclass(frozen=True)
class _Lesson:
    """Some of one view's patches, with what they should give."""

    presence_inputs: NDArray[np.float16]
    is_pedestrian: NDArray[np.bool_]
    edge_patches: NDArray[np.intp]
    edge_inputs: NDArray[np.float16]
    edges: Floats


def fit_evidence(
    samples: Sequence[Sample], folds: Sequence[int], layout: Layout
) -> tuple[EvidenceHead, str, list[Reading]]:
    """The head and the box scorer's trees, and each sample as read by ones that never saw it.

    Only the small refiner sees every fold; it reads the others' out-of-fold guesses.
    """
    lessons = [_lesson(sample, layout, seed) for seed, sample in enumerate(samples)]
    networks = {
        held: _fit_patches(
            [each for each, fold in zip(lessons, folds, strict=True) if fold != held]
        )
        for held in tqdm([*set(folds), None], "Fitting evidence", unit="fold", disable=None)
    }
    guesses = [
        np.concatenate(networks[fold](sample.patch_features()))
        for sample, fold in zip(samples, folds, strict=True)
    ]
    around = [
        boxes.surroundings(own, each.edge_patches, layout)
        for own, each in zip(guesses, lessons, strict=True)
    ]
    edges = np.concatenate([each.edges for each in lessons])
    refiner = fit_network(np.concatenate(around), edges, epochs=25, decay=0.01)
    found = [each.patches(own, refiner, layout) for own, each in zip(guesses, samples, strict=True)]
    counts = [len(each.boxes) for each in found]
    truth = np.concatenate(
        [box_truth(each.boxes, sample.labels) for each, sample in zip(found, samples, strict=True)]
    )
    table = np.concatenate([each.box_features for each in found])
    trees, logits = cross_fit(table, truth, boxes.BOX_FEATURES, np.repeat(folds, counts), BOXES)
    readings = list(map(Sample.reading, samples, found, np.split(logits, np.cumsum(counts)[:-1])))
    return EvidenceHead(networks[None], refiner), trees, readings


def _lesson(sample: Sample, layout: Layout, seed: int) -> _Lesson:
    random, places = np.random.default_rng(seed), layout.patch_boxes(sample.crop.quadrants)
    is_background = np.ones(len(places), bool)
    on_pedestrian, on_edges = np.zeros((2, len(places)), bool)
    edges = np.zeros((len(places), 4), np.float32)
    # Where two people share a patch it goes to the smaller, who has fewer.
    for label in sorted(sample.labels, key=lambda each: -each.box.area):
        box = label.box
        is_background &= covered(places, box) == 0
        if label.is_pedestrian:
            cover = covered(places, _trunk(box))
            best = random.permutation(
                np.flatnonzero(cover >= max(0.6 * cover.max(), _SMALLEST_COVER))
            )
            edges[best] = boxes.edge_targets(places[best], np.array(box))
            on_pedestrian[best[:_PRESENCE_PATCHES]] = True
            is_upright = box.height > 1.3 * box.width
            on_edges[best[: _EDGE_PATCHES if is_upright else _EDGE_PATCHES_NOT_UPRIGHT]] = True
    on_edges &= np.sinh(edges[:, ::2]).sum(axis=1) < _WIDEST_PATCHES
    background = random.permutation(np.flatnonzero(is_background))[:_BACKGROUND_PATCHES]
    patches = sample.patch_features().reshape(len(places), -1)
    inputs = np.concatenate([patches[on_pedestrian], patches[background]]).astype(np.float16)
    is_pedestrian = np.arange(len(inputs)) < on_pedestrian.sum()
    return _Lesson(
        inputs,
        is_pedestrian,
        np.flatnonzero(on_edges),
        patches[on_edges].astype(np.float16),
        edges[on_edges],
    )


def _fit_patches(lessons: Sequence[_Lesson]) -> Network:
    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(each, name) for each in lessons])

    if len(joined("edges")) < 2:
        raise MetaTokenError(
            "too few labelled pedestrians are of a size that boxes can be fitted on"
        )
    presence = fit_network(joined("presence_inputs"), joined("is_pedestrian"), epochs=3, decay=0.5)
    return presence.beside(
        fit_network(joined("edge_inputs"), joined("edges"), epochs=12, decay=0.1)
    )


def _trunk(box: Box) -> Box:
    """A box's sides are mostly background, beside the head and under outstretched arms."""
    return box._replace(left=box.left + 0.15 * box.width, right=box.right - 0.15 * box.width)
