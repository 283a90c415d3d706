"""Camera faults: a way of spoiling a picture, and the part of it that is spoilt."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from metatoken_node.training import spoiling
from metatoken_node.types import Box, Floats, Pixels

Part = Callable[[Pixels, Box, Generator], Floats]
"""Given a person's box, how fully each pixel is spoilt, from 0 to 1."""


def whole(image: Pixels, person: Box, random: Generator) -> Floats:
    return np.ones(image.shape[:2], np.float32)


def below(image: Pixels, person: Box, random: Generator) -> Floats:
    """From somewhere above their head down."""
    part = whole(image, person, random)
    part[: round(max(person.top, 0) * random.uniform(0.7, 1))] = 0
    return part


def lower_half(image: Pixels, person: Box, random: Generator) -> Floats:
    part = whole(image, person, random)
    part[: len(image) // 2] = 0
    return part


def beside(image: Pixels, person: Box, random: Generator) -> Floats:
    """From them to one side, behind an edge at any slant."""
    height, width = image.shape[:2]
    across = np.arange(width) - person.left - person.width / 2
    down = np.arange(height)[:, None] - person.bottom
    reach = random.choice([-1, 1]) * across + random.uniform(-0.5, 0.5) * down + person.height
    return np.asarray(np.clip(reach / (1 + 0.05 * width * random.random() ** 2), 0, 1), np.float32)


def blot(image: Pixels, person: Box, random: Generator) -> Floats:
    """Over them: round, square or ragged, and with an edge from sharp to soft."""
    height, width = image.shape[:2]
    centre = person.left + person.width / 2, person.top + person.height / 2
    tall = max(person.height, 0.06 * height) * random.uniform(0.55, 1.1)
    wide = max(person.width * 0.75, tall * random.uniform(0.45, 1.2))
    x = np.abs(np.arange(width, dtype=np.float32) - centre[0]) / wide
    y = np.abs(np.arange(height, dtype=np.float32)[:, None] - centre[1]) / tall
    reach = np.maximum(x, y) if random.random() < 0.25 else np.hypot(x, y)
    if random.random() < 0.4:
        reach -= 0.2 * np.abs(spoiling.clouds(image, random, round(2 * width / tall) + 1, 1))
    return np.asarray(np.clip(1 - (reach - 1) / (0.01 + random.random() ** 2), 0, 1), np.float32)


class Fault(NamedTuple):
    spoil: spoiling.Spoiler
    part: Part

    def __call__(self, image: Pixels, person: Box, random: Generator) -> tuple[Pixels, Floats]:
        """The picture, and the part of it that is spoilt."""
        part = self.part(image, person, random)
        spoilt = cv2.blendLinear(self.spoil(image, random), image, part, 1 - part)
        return np.asarray(spoilt, np.uint8), part


def _cover_and_caption(image: Pixels, random: Generator) -> Pixels:
    return spoiling.captioned(spoiling.cover(image, random), random)


FITTED = {
    "lower half blank": Fault(spoiling.blank, lower_half),
    "repeated row": Fault(spoiling.repeated_row, below),
    "wrong stride": Fault(spoiling.wrong_stride, whole),
    "fog": Fault(spoiling.fog, whole),
    "fog bank": Fault(spoiling.fog, blot),
    "smear": Fault(spoiling.smear, whole),
    "out of focus": Fault(spoiling.defocus, whole),
    "coarse JPEG": Fault(spoiling.coarse_jpeg, whole),
    "mud": Fault(spoiling.mud, blot),
    "large drop": Fault(spoiling.water, blot),
    "flare": Fault(spoiling.flare, blot),
    "cover at one side": Fault(spoiling.cover, beside),
    "cover, with a caption": Fault(_cover_and_caption, whole),
    "colour bars": Fault(spoiling.colour_bars, whole),
    "darkness": Fault(spoiling.darkness, whole),
    "overexposure": Fault(spoiling.overexposure, whole),
    "static": Fault(spoiling.static, whole),
    "frost": Fault(spoiling.frost, whole),
    "debris": Fault(spoiling.debris, blot),
    "shuffled blocks": Fault(spoiling.shuffled_blocks, below),
    "pixelation": Fault(spoiling.pixelation, whole),
    "interference": Fault(spoiling.interference, whole),
}
HELD_OUT = {
    "snow on the glass": Fault(spoiling.snow_on_the_glass, blot),
    "ripples": Fault(spoiling.ripples, whole),
    "wrong bits": Fault(spoiling.wrong_bits, whole),
    "torn rows": Fault(spoiling.torn_rows, below),
    "no signal": Fault(spoiling.no_signal, whole),
    "tape": Fault(spoiling.tape, blot),
}
"""Nothing is fitted or chosen on these, so they show how the check fares with a new fault."""
