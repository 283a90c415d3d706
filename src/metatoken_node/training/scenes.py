"""The frames that a bundle is fitted on: drives as recorded, and drives varied.

A few drives show one or two cameras in one kind of light. Varying them, and adding photos, is what
lets a bundle carry over to other cameras.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from metatoken_node.camera.labels import Label
from metatoken_node.camera.regions import Framing
from metatoken_node.camera.view import View
from metatoken_node.errors import naming
from metatoken_node.recordings import Frame
from metatoken_node.training.alterations import blank_canvas, paste, relit
from metatoken_node.training.labels import Drive
from metatoken_node.types import Box, Pixels

Kind = Literal["recorded", "varied", "staged", "photos"]
"""A frame as it is, altered, or with people from photos in it; or photos alone."""
FRAME_SPACING_NS = 280_000_000
"""Frames closer than this are too much alike to be worth the model's time."""
_HORIZON_ERROR = 0.07


@dataclass(frozen=True)
class Scene:
    """An upright picture with its labels."""

    image: Pixels
    labels: tuple[Label, ...]
    framing: Framing

    def view(self) -> View:
        return View(self.image, self.framing)


@dataclass(frozen=True)
class PlannedScene:
    group: str
    """Scenes of one drive, or of the same photos, share a group and so a fold."""
    kind: Kind
    make: Callable[[], Scene]
    stamp_ns: int | None = None
    """Only for a frame that is just as its drive has it."""


def drive_scenes(drive: Drive, variations: int) -> Iterator[PlannedScene]:
    last_ns = None
    for frame in drive.labelled_frames():
        if last_ns is None or abs(frame.stamp_ns - last_ns) >= FRAME_SPACING_NS:
            last_ns = frame.stamp_ns
            yield PlannedScene(drive.name, "recorded", partial(_recorded, frame, drive), last_ns)
            for index in range(variations):
                seed = zlib.crc32(f"{drive.name} {last_ns} {index}".encode())
                yield PlannedScene(drive.name, "varied", partial(_varied, frame, drive, seed))


def misframed_scenes(drive: Drive) -> Iterator[PlannedScene]:
    """The recorded frames with the horizon too high and too low, as users will have it."""
    for plan in drive_scenes(drive, 0):
        for rows in (-_HORIZON_ERROR, _HORIZON_ERROR):
            yield replace(plan, make=partial(_shifted, plan, rows), stamp_ns=None)


def _shifted(plan: PlannedScene, rows: float) -> Scene:
    scene = plan.make()
    return replace(scene, framing=scene.framing.shifted(rows))


def _recorded(frame: Frame, drive: Drive) -> Scene:
    """The frame as the detector sees it: upright."""
    with naming(drive.recording.path):
        view = drive.viewer.view(frame.read(), frame.stamp_ns)
    labels = tuple(replace(each, box=view.as_recorded(each.box)) for each in frame.labels or ())
    return Scene(view.image, labels, replace(view.framing, upside_down=False))


def _varied(frame: Frame, drive: Drive, seed: int) -> Scene:
    random = np.random.default_rng(seed)
    scene = reframed(frame, drive, random)
    image = relit(scene.image, random)
    return Scene(image, scene.labels, Framing() if random.random() < 0.15 else scene.framing)


def reframed(frame: Frame, drive: Drive, random: np.random.Generator) -> Scene:
    """The frame through a longer lens, at another height."""
    scene = _recorded(frame, drive)
    height, width = scene.image.shape[:2]
    crop_height = height / random.uniform(1, 2.2)
    crop_width = min(crop_height * random.uniform(1.3, 1.8), width)
    # A horizon set too high puts legs in the close regions, as a roof camera sees them.
    horizon_px = (scene.framing.horizon or 0.5) * height + random.uniform(-0.17, 0.05) * crop_height
    top = np.clip(horizon_px - random.uniform(0.42, 0.6) * crop_height, 0, height - crop_height)
    left = random.uniform(0, width - crop_width)
    crop = Box(left, top, left + crop_width, top + crop_height)
    canvas = blank_canvas(random, crop_width / crop_height)
    labels = paste(scene.image, scene.labels, crop, canvas, Box(0, 0, *canvas.shape[1::-1]), random)
    new_horizon = float(np.clip((horizon_px - top) / crop_height, 0.2, 0.8))
    return Scene(canvas, labels, Framing.level(new_horizon))
