"""Perception: a frame in, an observation out, and no history."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from metatoken_node.config import CameraConfig, RegionChoice
from metatoken_node.errors import MetaTokenError
from metatoken_node.geometry.camera import Lens, frame_camera
from metatoken_node.geometry.cells import chosen_regions
from metatoken_node.geometry.ground import Ground
from metatoken_node.geometry.mosaic import MOSAIC, brightened
from metatoken_node.geometry.regions import Framing, check_frame_size
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.scoring.bundle import Binding, Bundle, shipped_bundle
from metatoken_node.scoring.meta_model import reply_features
from metatoken_node.scoring.scorer import Reading, Scorer
from metatoken_node.scoring.visibility import is_blind, is_covered
from metatoken_node.temporal.frozen import fingerprint
from metatoken_node.types import (
    Box,
    HeatMap,
    Motion,
    Observation,
    Pedestrian,
    Pixels,
    Reason,
    Region,
)
from metatoken_node.vlm.model import ModelOutput, VisionLanguageModel

_LEAST_BOX_SCORE = 0.02


@dataclass(frozen=True)
class Look:
    """One pass of the model over a frame, which any choice of regions can be scored from."""

    image: Pixels
    framing: Framing
    output: ModelOutput
    reading: Reading | None
    """None if the output is not finite."""
    unseen: tuple[Reason | None, ...]
    """For each region that was asked about, why it has no score."""


class Perception:
    """Turns one camera's frames into observations."""

    def __init__(self, model: VisionLanguageModel, camera: CameraConfig) -> None:
        bundle = Bundle.load(camera.bundle or shipped_bundle(model.config), Binding.of(model))
        self._model, self._camera = model, camera
        self.lens = configured_lens(camera)
        self.scorer = Scorer(bundle, model.layout)

    def framing(self, image: Pixels, lens: Lens | None = None) -> Framing:
        """`lens` is the camera's own calibration; a configured file overrides it."""
        _check_image(image)
        return frame_camera(self._camera, self.lens or lens, image.shape[1], image.shape[0])

    def observe(
        self, image: Pixels, lens: Lens | None = None, motion: Motion | None = None
    ) -> Observation:
        """`image` is RGB bytes, (height, width, 3)."""
        look = self.look(image, self.framing(image, lens))
        ground = Ground.of(self._camera, self.lens or lens, (image.shape[1], image.shape[0]))
        return self.observation(look, self._camera.regions, ground, motion)

    def look(self, image: Pixels, framing: Framing) -> Look:
        model, (height, width) = self._model, image.shape[:2]
        regions, asked = framing.regions(width, height), framing.upright_regions(width, height)
        mosaic = model.layout.compose(image, regions, framing.upside_down)
        output = model.ask(brightened(mosaic))
        # The regions share one pass, so an overflow anywhere taints them all.
        if not output.is_finite:
            return Look(image, framing, output, None, (Reason.FAULT,) * len(asked))
        if model.layout is not MOSAIC:
            mosaic = MOSAIC.compose(image, regions, framing.upside_down)
        replies, unseen = [], []
        for region, prediction in zip(asked, output.predictions, strict=True):
            replies.append(reply_features(prediction, model.yes_margin(prediction), region))
            refusal = Reason.REFUSED if model.refuses(prediction) else None
            unseen.append(Reason.BLIND if is_blind(mosaic, region) else refusal)
        reading = self.scorer.read(output.patches, replies, asked, height)
        return Look(image, framing, output, reading, tuple(unseen))

    def observation(
        self, look: Look, choice: RegionChoice, ground: Ground | None, motion: Motion | None
    ) -> Observation:
        framing, reading, size = (
            look.framing,
            look.reading,
            (look.image.shape[1], look.image.shape[0]),
        )
        asked = framing.upright_regions(*size)
        upright = chosen_regions(choice, asked, size[1])
        regions = tuple(framing.placed(each, *size) for each in upright)
        picture = fingerprint(look.image, framing.regions(*size))
        faults = (Reason.FAULT,) * len(regions)
        if not reading:
            return Observation(regions, faults, picture, framing.horizon, {}, size)
        scores = self.scorer.scores(reading, upright)
        for index, (cell, region) in enumerate(zip(upright, regions, strict=True)):
            reasons = (
                why
                for each, why in zip(asked, look.unseen, strict=True)
                if each.box.overlap(cell.box)
            )
            is_dim = upright != asked and is_covered(look.image[region.box.window()])
            scores[index] = Reason.BLIND if is_dim else next(filter(None, reasons), scores[index])
        return Observation(
            regions,
            tuple(scores),
            picture,
            framing.horizon,
            self.scorer.bundle.manifest.fits[reading.meta_model_for(upright)].thresholds,
            size,
            _people(reading, framing, size, ground),
            self._heat(reading, framing.regions(*size), framing.upside_down),
            motion,
            ground.mounting if ground else None,
            framing.upside_down,
        )

    def _heat(
        self, reading: Reading, regions: Sequence[Region], upside_down: bool
    ) -> tuple[HeatMap, ...]:
        levels, step = reading.evidence.heat(), -1 if upside_down else 1
        patches = self._model.layout.patches
        return tuple(HeatMap(each, levels[patches[each.name][::step, ::step]]) for each in regions)


def _people(
    reading: Reading, framing: Framing, size: tuple[int, int], ground: Ground | None
) -> tuple[Pedestrian, ...]:
    people = []
    edges = np.clip(reading.evidence.boxes, 0, size * 2).round().astype(int).tolist()
    for box, score in zip(map(Box._make, edges), expit(reading.box_logits).tolist(), strict=True):
        if score >= _LEAST_BOX_SCORE and box.width > 0 and box.height > 0:
            box = box.turned(*size) if framing.upside_down else box
            people.append(Pedestrian(box, score, None, ground.position(box) if ground else None))
    return tuple(sorted(people, key=lambda each: -each.score))


def _check_image(image: Any) -> None:
    if not isinstance(image, np.ndarray):
        raise MetaTokenError(f"the image is a {type(image).__name__}, not a NumPy array")
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise MetaTokenError(
            f"the image is {image.dtype} {image.shape}, not RGB uint8 (height, width, 3)"
        )
    check_frame_size(image.shape[1], image.shape[0])
