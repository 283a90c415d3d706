"""Perception: a frame in, an observation out, and no history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from metatoken_node.config import CameraConfig, Config, RegionChoice, WatchConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.geometry.camera import Lens, frame_camera
from metatoken_node.geometry.cells import chosen_regions
from metatoken_node.geometry.ground import Ground, why_no_distances
from metatoken_node.geometry.regions import Framing, check_image
from metatoken_node.provenance import recorded_settings
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.recordings.frames import Damage
from metatoken_node.scoring.archive import Binding
from metatoken_node.scoring.bundle import Bundle, shipped_bundle
from metatoken_node.scoring.glance import Glance, Shot
from metatoken_node.scoring.questions import Watchlist
from metatoken_node.scoring.scorer import Reading, Scorer
from metatoken_node.scoring.visibility import is_covered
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
from metatoken_node.vlm.model import ModelOutput, Request, VisionLanguageModel

_LEAST_BOX_SCORE = 0.02


@dataclass(frozen=True)
class Look:
    """One pass of the model over a frame, which any choice of regions can be scored from."""

    shot: Shot
    glance: Glance
    fingerprint: Pixels
    reading: Reading | None
    """None if the output is not finite."""


@dataclass(frozen=True)
class Pending:
    """A frame that waits for the model, perhaps in a batch with those of other cameras."""

    request: Request
    finish: Callable[[ModelOutput], Observation]


class Perception:
    """Turns one camera's frames into observations."""

    def __init__(
        self,
        model: VisionLanguageModel,
        camera: CameraConfig,
        watchlist: Watchlist | None = None,
        name: str = "front",
    ) -> None:
        path = camera.bundle or shipped_bundle(model.config)
        bundle = Bundle.load(path, Binding.of(model))
        if bundle.evidence and not model.encoder.takes(bundle.evidence.guesser):
            raise MetaTokenError(f"{path}: its evidence head does not fit the encoder's patches")
        in_use = Config(
            cameras={name: camera.model_copy(update={"bundle": path})},
            model=model.config.model_copy(update={"precision": model.encoder.precision}),
            watch=watchlist.config if watchlist else WatchConfig(),
        )
        self._settings = recorded_settings(in_use)
        self.notices = Damage()
        self.no_distances: str | None = None
        """Why the last frame had none, though the settings ask for them."""
        self._model, self._camera, self._watchlist = model, camera, watchlist
        self.lens = configured_lens(camera)
        self.scorer = Scorer(bundle, model.layout)

    def framing(self, image: Pixels, lens: Lens | None = None) -> Framing:
        """`lens` is the camera's own calibration; a configured file overrides it."""
        check_image(image)
        return frame_camera(self._camera, self.lens or lens, image.shape[1], image.shape[0])

    def ground(self, size: tuple[int, int], lens: Lens | None) -> Ground | None:
        return Ground.of(self._camera, self.lens or lens, size)

    def observe(
        self,
        image: Pixels,
        lens: Lens | None = None,
        motion: Motion | None = None,
        watches: bool = False,
    ) -> Observation:
        """`image` is RGB bytes, (height, width, 3). With `watches`, the watchlist is asked too."""
        pending = self.begin(image, lens, motion, watches)
        return pending.finish(*self._model.ask_all([pending.request]))

    def begin(
        self, image: Pixels, lens: Lens | None, motion: Motion | None, watches: bool
    ) -> Pending:
        shot = Shot.of(image, self.framing(image, lens), self._model.layout)
        # A region that lies outside the watched rows is refused before the model runs.
        chosen_regions(self._camera.regions, shot.upright, len(image))
        ground = self.ground((image.shape[1], image.shape[0]), lens)
        self.no_distances = why_no_distances(self._camera, self.lens or lens, image.shape[1::-1])
        if self.no_distances:
            self.notices.report(self.no_distances)
        watchlist = self._watchlist if watches else None

        def finish(output: ModelOutput) -> Observation:
            look = self._look(shot, output)
            observation = self.observation(look, self._camera.regions, ground, motion)
            return replace(
                observation,
                sightings=watchlist.sightings(look.glance) if watchlist else (),
                settings=self._settings,
            )

        questions = watchlist.questions if watchlist else ()
        return Pending(Request(shot.mosaic, questions, self.scorer.guesser), finish)

    def look(self, image: Pixels, framing: Framing) -> Look:
        shot = Shot.of(image, framing, self._model.layout)
        return self._look(
            shot, *self._model.ask_all([Request(shot.mosaic, (), self.scorer.guesser)])
        )

    def observation(
        self, look: Look, choice: RegionChoice, ground: Ground | None, motion: Motion | None
    ) -> Observation:
        framing, reading, picture = look.shot.framing, look.reading, look.fingerprint
        size = look.shot.image.shape[1], look.shot.image.shape[0]
        asked = look.shot.upright
        upright = chosen_regions(choice, asked, size[1])
        regions = tuple(framing.placed(each, *size) for each in upright)
        faults = (Reason.FAULT,) * len(regions)
        if not reading:
            return Observation(regions, faults, picture, framing.horizon, {}, size)
        scores = self.scorer.scores(reading, upright)
        for index, (cell, region) in enumerate(zip(upright, regions, strict=True)):
            reasons = (
                why
                for each, why in zip(asked, look.glance.unseen, strict=True)
                if each.box.overlap(cell.box)
            )
            is_dim = upright != asked and is_covered(look.shot.image[region.box.window()])
            scores[index] = Reason.BLIND if is_dim else next(filter(None, reasons), scores[index])
        return Observation(
            regions,
            tuple(scores),
            picture,
            framing.horizon,
            self.scorer.bundle.manifest.fits[reading.meta_model_for(upright)].thresholds,
            size,
            _people(reading, framing, size, ground),
            self._heat(reading, look.shot.regions, framing.upside_down),
            motion,
            ground.mounting if ground else None,
            framing.upside_down,
        )

    def _look(self, shot: Shot, output: ModelOutput) -> Look:
        glance, reading, image = Glance.of(shot, output, self._model), None, shot.image
        if glance.replies:
            reading = self.scorer.read(output.patches, glance.replies, shot.upright, len(image))
        return Look(shot, glance, fingerprint(image, shot.regions), reading)

    def _heat(
        self, reading: Reading, regions: Sequence[Region], upside_down: bool
    ) -> tuple[HeatMap, ...]:
        if not reading.evidence:
            return ()
        levels, step = reading.evidence.heat(), -1 if upside_down else 1
        patches = self._model.layout.patches
        return tuple(HeatMap(each, levels[patches[each.name][::step, ::step]]) for each in regions)


def _people(
    reading: Reading, framing: Framing, size: tuple[int, int], ground: Ground | None
) -> tuple[Pedestrian, ...]:
    if not reading.evidence:
        return ()
    people = []
    edges = np.clip(reading.evidence.boxes, 0, size * 2).round().astype(int).tolist()
    for box, score in zip(map(Box._make, edges), expit(reading.box_logits).tolist(), strict=True):
        if score >= _LEAST_BOX_SCORE and box.width > 0 and box.height > 0:
            box = box.turned(*size) if framing.upside_down else box
            people.append(Pedestrian(box, score, None, ground.position(box) if ground else None))
    return tuple(sorted(people, key=lambda each: -each.score))
