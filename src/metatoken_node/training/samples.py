"""Views after the model has seen them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from metatoken_node.errors import CorruptImageError
from metatoken_node.geometry.mosaic import compose
from metatoken_node.labels import Label, region_label
from metatoken_node.scoring.meta_model import reply_features
from metatoken_node.scoring.visibility import is_blind
from metatoken_node.training.cached_model import CachedModel, load_predictions
from metatoken_node.training.views import PlannedView
from metatoken_node.types import Region

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sample:
    group: str
    is_drive: bool
    outputs: Path
    """The cached model outputs; patches are too large to keep in memory."""
    labels: tuple[Label, ...]
    regions: tuple[Region, ...]
    replies: tuple[dict[str, float], ...]
    truths: tuple[bool | None, ...]
    """None for a region that is not scored, or that the meta-model would never be asked about."""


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
    mosaic = compose(view.image, regions)
    outputs = model.path(mosaic)
    replies, truths = [], []
    for region, prediction in zip(regions, load_predictions(outputs), strict=True):
        replies.append(reply_features(prediction, model.yes_margin(prediction), region))
        unasked = model.refuses(prediction) or is_blind(mosaic, region)
        truths.append(None if unasked else region_label(region, view.labels, height))
    return Sample(
        plan.group, plan.is_drive, outputs, view.labels, regions, tuple(replies), tuple(truths)
    )
