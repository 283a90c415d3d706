"""Boxes from patches: each patch on a pedestrian says where their edges are, and patches vote."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from metatoken_node.camera.mosaic import Layout
from metatoken_node.camera.overlap import centres, covered, iou, sides
from metatoken_node.types import Boxes, Floats, Numbers

BOX_FEATURES = (
    "best", "second", "support", "density", "inside", "purity", "agreement",
    "height", "slenderness", "within_earlier", "around_earlier",
)  # fmt: skip
_AROUND = (
    (0, 0), (0, -1), (0, 1), (-1, 0), (1, 0), (-2, 0), (2, 0), (-1, -1), (-1, 1), (1, -1), (1, 1),
)  # fmt: skip
SURROUNDINGS = 7 * len(_AROUND) + 4
_MOST_VOTERS, _MOST_BOXES = 160, 30
# Fitting sees far more pedestrian patches than a frame has, which raises every logit.
LOGIT_EXCESS = 2
_SAME_IOU, _SPENT_IOU = 0.45, 0.4
_THINNEST_PATCHES = 0.3
_TINY = 1e-6


def edge_targets(patches: Boxes, box: Boxes) -> Floats:
    """From each patch's centre to the box's edges, in patches, with the far edges compressed."""
    middle, size = centres(patches), np.tile(sides(patches), 2)
    reach = np.c_[middle - box[..., :2], box[..., 2:] - middle] / size
    return np.asarray(np.arcsinh(reach), np.float32)


def voters(logits: Floats) -> NDArray[np.intp]:
    best = np.argsort(-logits)[:_MOST_VOTERS]
    return best[logits[best] > 0]


def surroundings(guesses: Floats, chosen: NDArray[np.intp], layout: Layout) -> Floats:
    """What the refiner reads of the `chosen` patches. `guesses` is (patches, logit and 4 edges)."""
    logits, edges = guesses[:, :1], guesses[:, 1:]
    p, is_far = expit(logits), np.arange(len(guesses))[:, None] <= layout.patches["far_right"].max()
    # The added row of zeros is the neighbour -1.
    each = np.pad(np.c_[logits / 4, p, edges * p, is_far], ((0, 1), (0, 0)))
    around = each[layout.neighbours(_AROUND)[chosen]].reshape(
        len(chosen), each.shape[1] * len(_AROUND)
    )
    return np.asarray(np.c_[around, edges[chosen]], np.float32)


def vote(
    patches: Boxes, logits: Floats, chosen: NDArray[np.intp], edges: Floats
) -> tuple[Boxes, Numbers]:
    """Boxes, and their `BOX_FEATURES`. `edges` are the `edge_targets` of the `chosen` patches."""
    own, p = patches[chosen], expit(logits[chosen] - LOGIT_EXCESS)
    size, middle, reach = sides(own), centres(own), np.sinh(np.clip(edges, -5, 5))
    low = middle - reach[:, :2] * size
    votes = np.c_[low, np.maximum(middle + reach[:, 2:] * size, low + _THINNEST_PATCHES * size)]
    # A patch knows the edges near it best, and a small patch better than a large one.
    weights = p[:, None] ** 2 / (1 + reach**2) / np.tile(size, 2)
    alike = iou(votes[:, None], votes)
    is_free, boxes, features = np.ones(len(own), bool), np.empty((0, 4)), []
    for seed in np.argsort(-(alike * p).sum(axis=1) * p):
        if not is_free[seed] or len(boxes) == _MOST_BOXES:
            continue
        same = alike[seed] > _SAME_IOU
        box = np.average(votes[same], axis=0, weights=weights[same])
        fit = iou(box, votes)
        spent = is_free & (fit > _SPENT_IOU)
        spent[seed] = True
        is_free &= ~spent
        best, second = np.concatenate([logits[chosen[spent]], [0.0]])[:2]
        width, height = np.maximum(sides(box) / size[seed], _TINY)
        cover, support = covered(patches, box), (p * fit)[spent].sum()
        present = cover[chosen] * p
        features.append(
            (
                best,
                second,
                support,
                support / max(width * height, 1),
                (cover * logits).sum() / (cover.sum() + _TINY),
                (present * fit).sum() / (present.sum() + _TINY),
                support / p[spent].sum(),
                height,
                height / width,
                covered(box, boxes).max(initial=0),
                covered(boxes, box).max(initial=0),
            )
        )
        boxes = np.vstack([boxes, box])
    return boxes, np.reshape(features, (-1, len(BOX_FEATURES)))
