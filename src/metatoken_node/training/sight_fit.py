"""Fit the networks that tell a spoilt picture from scenery."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from metatoken_node.camera.view import View
from metatoken_node.camera.visibility import reach_into
from metatoken_node.sources.boxes.model import BoxModel
from metatoken_node.sources.boxes.source import looked_at
from metatoken_node.sources.sight import Sight, SightManifest
from metatoken_node.training.network_fit import fit_network
from metatoken_node.training.scenes import PlannedScene
from metatoken_node.training.sight_scenes import spoilt_view
from metatoken_node.types import Flags

_HIDDEN_CELLS, _SEEN_CELLS = 40, 110
_BLIND_SHARE = 0.01
"""Of healthy regions."""


class Lesson(NamedTuple):
    """Some of one scene's cells."""

    textures: NDArray[np.float16]
    features: NDArray[np.float16]
    is_hidden: Flags


def lesson(plan: PlannedScene, model: BoxModel, seed: int) -> Lesson:
    random = np.random.default_rng(seed)
    view, truth = spoilt_view(plan.make(), random)
    hidden, seen = (random.permutation(np.argwhere(truth == each)) for each in (1, 0))
    chosen = tuple(np.vstack([hidden[:_HIDDEN_CELLS], seen[:_SEEN_CELLS]]).T)
    parts = view.textures, looked_at(model, view)[1].cells
    textures, features = (each[chosen].astype(np.float16) for each in parts)
    return Lesson(textures, features, truth[chosen] == 1)


def fit_sight(
    lessons: Iterable[Lesson], healthy: Sequence[View], model: BoxModel, fitted_on: Sequence[str]
) -> Sight:
    """The `healthy` views, which should be of other drives, set the thresholds."""
    taught = tqdm(lessons, "Spoiling scenes", unit="scene", disable=None)
    textures, features, is_hidden = map(np.concatenate, zip(*taught, strict=True))
    manifest = SightManifest(
        binding=None, box_binding=model.binding(), thresholds=(0, 0), fitted_on=tuple(fitted_on)
    )
    alone = fit_network(textures, is_hidden, epochs=10, decay=0.01)
    with_boxes = fit_network(np.hstack([textures, features]), is_hidden, epochs=3, decay=0.05)
    sight, worst = Sight(manifest, alone, with_boxes), []
    for view in healthy:
        both = [sight.places(view, cells) for cells in (None, looked_at(model, view)[1].cells)]
        worst += [
            [logits[reach_into(region, places)].max() for places, logits in both]
            for region in view.crop.quadrants
        ]
    thresholds = tuple(np.quantile(worst, 1 - _BLIND_SHARE, axis=0).round(2).tolist())
    return Sight(manifest.model_copy(update={"thresholds": thresholds}), alone, with_boxes)
