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

from metatoken_node.geometry.regions import Framing
from metatoken_node.labels import Label
from metatoken_node.recordings import Frame
from metatoken_node.training.alterations import blank_canvas, paste, relit
from metatoken_node.training.labels import Drive
from metatoken_node.types import Box, Pixels

Kind = Literal["recorded", "varied", "made"]
"""A frame as it is, a frame altered, or a view made with photos."""
FRAME_SPACING_NS = 280_000_000
"""Frames closer than this are too much alike to be worth the model's time."""


@dataclass(frozen=True)
class View:
    image: Pixels
    labels: tuple[Label, ...]
    framing: Framing


@dataclass(frozen=True)
class PlannedView:
    group: str
    """Views of one drive, or of the same photos, share a group and so a fold."""
    kind: Kind
    make: Callable[[], View]


def drive_views(drive: Drive, variations: int) -> Iterator[PlannedView]:
    last_ns = None
    for frame in drive.labelled_frames():
        if last_ns is None or abs(frame.stamp_ns - last_ns) >= FRAME_SPACING_NS:
            last_ns = frame.stamp_ns
            yield PlannedView(drive.name, "recorded", partial(_recorded, frame, drive))
            for index in range(variations):
                seed = zlib.crc32(f"{drive.name} {last_ns} {index}".encode())
                yield PlannedView(drive.name, "varied", partial(_varied, frame, drive, seed))


def _recorded(frame: Frame, drive: Drive) -> View:
    """The frame as the detector sees it: upright."""
    image, labels = frame.read(), frame.labels or ()
    framing = drive.framing(image)
    if not framing.upside_down:
        return View(image, labels, framing)
    labels = tuple(replace(each, box=each.box.turned(*image.shape[1::-1])) for each in labels)
    return View(image[::-1, ::-1].copy(), labels, replace(framing, upside_down=False))


def _varied(frame: Frame, drive: Drive, seed: int) -> View:
    random = np.random.default_rng(seed)
    view = reframed(frame, drive, random)
    image = relit(view.image, random)
    return View(image, view.labels, Framing() if random.random() < 0.15 else view.framing)


def reframed(frame: Frame, drive: Drive, random: np.random.Generator) -> View:
    """The frame through a longer lens, at another height."""
    view = _recorded(frame, drive)
    height, width = view.image.shape[:2]
    crop_height = height / random.uniform(1, 2.2)
    crop_width = min(crop_height * random.uniform(1.3, 1.8), width)
    # A horizon set too high puts legs in the close regions, as a roof camera sees them.
    horizon_px = (view.framing.horizon or 0.5) * height + random.uniform(-0.17, 0.05) * crop_height
    top = np.clip(horizon_px - random.uniform(0.42, 0.6) * crop_height, 0, height - crop_height)
    left = random.uniform(0, width - crop_width)
    crop = Box(left, top, left + crop_width, top + crop_height)
    canvas = blank_canvas(random, crop_width / crop_height)
    labels = paste(view.image, view.labels, crop, canvas, Box(0, 0, *canvas.shape[1::-1]), random)
    new_horizon = float(np.clip((horizon_px - top) / crop_height, 0.2, 0.8))
    return View(canvas, labels, Framing.level(new_horizon))
