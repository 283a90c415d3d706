"""A look through the start of a recording, with the box source alone."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from metatoken_node.camera.mosaic import resized
from metatoken_node.camera.regions import check_image
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings import Recording
from metatoken_node.sources.boxes.model import BoxModel
from metatoken_node.survey.bonnet import bonnet_row, thumbnail
from metatoken_node.survey.horizon import BOX_HEIGHTS_M, SURE_SCORE, Estimate, estimated, standing
from metatoken_node.types import Box, Numbers, Pixels, RoadObject

_FRAMES_A_ROUND, _ROUNDS, _LONGEST_STRIDE, _LONGEST_SIDE_PX = 32, 4, 30, 1280
_MOST_PROBES, _LEAST_FOUND, _LEAD = 6, 5, 2.5
_LOWEST_FEET = 0.98
"""The share of feet that must be above a bonnet."""
_log = logging.getLogger(__name__)


class Sample(NamedTuple):
    stamp_ns: int
    image: Pixels
    """As recorded, but no larger than the models need."""


@dataclass(frozen=True)
class Survey:
    samples: Sequence[Sample]
    """Those of the last round."""
    frames: int
    size: tuple[int, int]
    turns: int | None
    """Quarter turns anticlockwise that make the picture upright; None if nothing showed it."""
    estimate: Estimate | None
    bonnet: float | None

    @property
    def is_sideways(self) -> bool:
        return self.turns in (1, 3)

    @property
    def sure(self) -> Estimate | None:
        return self.estimate if self.estimate and self.estimate.is_sure else None


def survey(recording: Recording, model: BoxModel, upside_down: bool = False) -> Survey | None:
    """None if no frame can be used. `upside_down` holds unless the frames show otherwise.

    It looks at 32 frames, spread over at most 960, and at up to three times more until it is sure.
    """
    sizes: list[tuple[int, int]] = []
    stream, boxes, thumbnails = _samples(recording, sizes), list[Numbers](), list[Pixels]()
    kept, turns, estimate = list[Sample](), None, None
    for _ in range(_ROUNDS):
        if not (samples := list(islice(stream, _FRAMES_A_ROUND))):
            break
        kept = samples if 2 * len(samples) > len(kept) else kept
        if turns is None and (turns := _turns(model, samples)) not in (None, 2 * upside_down):
            boxes, thumbnails, estimate = [], [], None
        if turns in (1, 3):
            break
        for sample in samples:
            image = np.ascontiguousarray(
                np.rot90(sample.image, 2 * upside_down if turns is None else turns)
            )
            size = image.shape[1], image.shape[0]
            boxes.append(standing(_found(model, image), Box(0, 0, *size), size))
            thumbnails.append(thumbnail(image))
        if (estimate := estimated(boxes)) and estimate.is_sure:
            break
    if not kept:
        return None
    bonnet = bonnet_row(thumbnails, estimate.horizon) if estimate and estimate.is_sure else None
    if bonnet and bonnet < np.quantile(np.concatenate(boxes)[:, 1], _LOWEST_FEET) - 0.05:
        bonnet = None
    return Survey(kept, len(sizes), sizes[0], turns, estimate, bonnet)


def _samples(recording: Recording, sizes: list[tuple[int, int]]) -> Iterator[Sample]:
    """It notes each one's own size in `sizes`."""
    stride = min(max((recording.frame_count or 0) // _FRAMES_A_ROUND, 1), _LONGEST_STRIDE)
    most = _ROUNDS * _FRAMES_A_ROUND * stride
    for frame in islice(recording, 0, most, stride):
        try:
            check_image(image := frame.read())
        except MetaTokenError as error:  # Whatever reads the recording next will say so.
            _log.debug("%s", error)
            continue
        sizes.append(size := (image.shape[1], image.shape[0]))
        scale = min(_LONGEST_SIDE_PX / max(size), 1)
        yield Sample(
            frame.stamp_ns, resized(image, *(max(round(side * scale), 64) for side in size))
        )


def _turns(model: BoxModel, samples: Sequence[Sample]) -> int | None:
    """The detector finds few people and cars that are not upright."""
    counts = np.zeros(4)
    for sample in samples[:: len(samples) // _MOST_PROBES + 1]:
        turned = (np.ascontiguousarray(np.rot90(sample.image, each)) for each in range(4))
        counts += [len(_found(model, each)) for each in turned]
        second, best = np.sort(counts)[-2:]
        if best >= max(_LEAST_FOUND, _LEAD * second):
            return int(counts.argmax())
    return None


def _found(model: BoxModel, image: Pixels) -> list[RoadObject]:
    edges, chances, _ = model.detect(image)
    return [
        RoadObject(name, Box(*box), score)
        for name, own in zip(model.preset.classes, chances.T, strict=True)
        for box, score in zip(edges.tolist(), own.tolist(), strict=True)
        if name in BOX_HEIGHTS_M and score >= SURE_SCORE
    ]
