"""Views after the model has seen them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from metatoken_node.errors import CorruptImageError
from metatoken_node.geometry.mosaic import MOSAIC, brightened
from metatoken_node.labels import Label
from metatoken_node.scoring.meta_model import reply_features
from metatoken_node.scoring.visibility import is_blind
from metatoken_node.training.cached_model import CachedModel, load_predictions
from metatoken_node.training.views import Kind, PlannedView
from metatoken_node.types import Region

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    group: str
    kind: Kind
    outputs: Path
    """The cached model outputs; patches are too large to keep in memory."""
    labels: tuple[Label, ...]
    height_px: int
    regions: tuple[Region, ...]
    replies: tuple[dict[str, float], ...]
    unseen: tuple[Region, ...]
    """Blind or refused, so that the meta-model would never be asked about them."""


def run_model(plans: Iterable[PlannedView], model: CachedModel) -> list[Sample]:
    samples = []
    for plan in tqdm(plans, "Running the model", unit="view", disable=None):
        try:
            samples.append(_sample(plan, model))
        except CorruptImageError as error:
            _log.warning("Left out: %s", error)
    return samples


def _sample(plan: PlannedView, model: CachedModel) -> Sample:
    view = plan.make()
    height, width = view.image.shape[:2]
    regions = view.framing.regions(width, height)
    outputs = model.path(brightened(model.layout.compose(view.image, regions)))
    mosaic, replies, unseen = MOSAIC.compose(view.image, regions), [], []
    for region, prediction in zip(regions, load_predictions(outputs), strict=True):
        replies.append(reply_features(prediction, model.yes_margin(prediction), region))
        if model.refuses(prediction) or is_blind(mosaic, region):
            unseen.append(region)
    return Sample(
        plan.group, plan.kind, outputs, view.labels, height, regions, tuple(replies), tuple(unseen)
    )
