"""Scenes that teach what can be seen: healthy ones in all weathers, and the same ones spoilt."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from metatoken_node.camera.view import View
from metatoken_node.training import faults, spoiling
from metatoken_node.training.alterations import weathered
from metatoken_node.training.faults import FITTED, Fault
from metatoken_node.training.scenes import Scene
from metatoken_node.types import Box, Floats, Numbers, Pixels

_ANY = [*dict.fromkeys(each.spoil for each in FITTED.values()), *[spoiling.pattern] * 2]
_ON_THE_GLASS = [
    *[spoiling.mud, spoiling.water, spoiling.pattern, spoiling.debris] * 2,
    *[spoiling.frost, spoiling.shuffled_blocks, spoiling.pixelation, spoiling.smear],
    *[spoiling.flare, spoiling.fog, spoiling.cover, spoiling.blank, spoiling.defocus],
]
# Of a cell: the shares that make it hidden and untouched. Between them it teaches nothing.
_HIDDEN_FROM, _SEEN_UP_TO = 0.75, 0.05
# Blur does nothing to bare asphalt, and nothing could tell that it is there.
_LEAST_CHANGE = 3


def spoilt_view(scene: Scene, random: Generator) -> tuple[View, Numbers]:
    """With the truth for each cell of its grid: 1 if hidden, 0 if seen, else NaN."""
    image = healthy = _in_other_conditions(scene, random)
    hidden = np.zeros(image.shape[:2], np.float32)
    for fault in _some_faults(random):
        image, part = fault(image, _victim(scene, random), random)
        hidden = np.maximum(hidden, part)
    view = replace(scene, image=image).view()

    def in_cells(plane: NDArray[Any]) -> Numbers:
        watched = plane[view.crop.watched.window()]
        return np.asarray(cv2.resize(watched, view.grid.shape[::-1], None, 0, 0, cv2.INTER_AREA))

    shares = in_cells(hidden)
    change = in_cells(cv2.cvtColor(cv2.absdiff(image, healthy), cv2.COLOR_RGB2GRAY))
    is_hidden = (shares >= _HIDDEN_FROM) & (change >= _LEAST_CHANGE)
    truth = np.where(is_hidden, 1, np.where(shares <= _SEEN_UP_TO, 0, np.nan))
    return replace(view, image=_as_delivered(image, random)), truth


def _some_faults(random: Generator) -> list[Fault]:
    kind = random.choice(["none", "blots", "part", "whole"], p=[0.2, 0.42, 0.16, 0.22])
    if kind == "blots":
        chosen = random.integers(len(_ON_THE_GLASS), size=random.integers(1, 5))
        return [Fault(_ON_THE_GLASS[each], faults.blot) for each in chosen]
    parts = {"part": [faults.below, faults.beside, faults.lower_half], "whole": [faults.whole]}
    if kind not in parts:
        return []
    return [Fault(_ANY[random.integers(len(_ANY))], parts[kind][random.integers(len(parts[kind]))])]


def _victim(scene: Scene, random: Generator) -> Box:
    """Someone in the scene, or a place where someone could be."""
    height, width = scene.image.shape[:2]
    people = [each.box for each in scene.labels if 0.05 < each.box.height / height < 0.4]
    if people and random.random() < 0.4:
        return people[random.integers(len(people))]
    tall = height * np.exp(random.uniform(np.log(0.06), np.log(0.35)))
    left = random.uniform(0, width)
    top = (scene.framing.horizon or 0.5) * height + random.uniform(-0.4, 0.6) * tall
    return Box(left, top, left + 0.4 * tall, top + tall)


def _in_other_conditions(scene: Scene, random: Generator) -> Pixels:
    """None of these keeps a person from being seen."""
    image, [painter] = scene.image, random.spawn(1)
    if painter.random() < 0.25:
        image = _with_road_marks(image, scene.framing.horizon or 0.5, painter)
    if random.random() < 0.12:
        image = _under_snow(image, scene.framing.horizon or 0.5, random)
    elif random.random() < 0.1:
        image = _by_headlights(image, scene.framing.horizon or 0.5, random)
    if random.random() < 0.3:
        image = weathered(image, random)
    for _ in range(random.integers(1, 4) if random.random() < 0.25 else 0):
        image = _veiled(image, faults.blot(image, _victim(scene, random), random), random)
    if random.random() < 0.35:  # A camera that smooths its noise away, and the road's grain too.
        image = np.asarray(cv2.bilateralFilter(image, 5, random.uniform(10, 30), 3), np.uint8)
    if random.random() < 0.05:
        image = np.dstack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)] * 3)
    return image


def _with_road_marks(image: Pixels, horizon: float, random: Generator) -> Pixels:
    """Crossings and paving, in perspective. They are as regular as some faults."""
    height, width = image.shape[:2]
    top = min(round((horizon + 0.02) * height), height - 2)
    # At twice the size, so that far stripes blend as they do through a lens.
    y, x = np.indices((2 * (height - top), 2 * width), np.float32) / (2 * height)
    ahead_m = random.uniform(1.5, 3) / (y + 0.02)
    left_m = (width / height / 2 - x) * ahead_m / 1.3
    marks = np.zeros_like(y)
    for _ in range(random.integers(1, 4)):
        turn = random.choice([0, np.pi / 2]) + random.normal(0, 0.25)
        along = left_m * np.cos(turn).item() + (ahead_m - 10) * np.sin(turn).item()
        across = (ahead_m - 10) * np.cos(turn).item() - left_m * np.sin(turn).item()
        if random.random() < 0.25:
            side_m = random.uniform(0.1, 0.5)
            is_joint = (along / side_m % 1 < 0.15) | (
                across / side_m % random.choice([1, 2]) < 0.15
            )
            marks -= is_joint * np.float32(random.uniform(0.05, 0.4))
        else:
            is_stripe = along / random.uniform(0.8, 1.5) % 1 < random.uniform(0.2, 0.55)
            is_crossing = np.abs(across - random.uniform(-7, 9)) < random.uniform(1.2, 2.5)
            marks[is_stripe & is_crossing] = random.uniform(0.4, 1.3)
    marks = np.asarray(cv2.resize(marks, (width, height - top), interpolation=cv2.INTER_AREA))
    ground, paint = image[top:], (1, 0.85, 0.2) if random.random() < 0.2 else (1, 1, 1)
    road = np.median(ground[: len(ground) * 2 // 3 + 1 : 4, ::4], axis=(0, 1))
    is_road = np.clip(2 - np.abs(ground - road).max(axis=2) / (0.25 * road.mean() + 1), 0, 1)
    marked = spoiling.as_pixels(ground * (1 + (marks * is_road)[..., None] * paint))
    return np.vstack([image[:top], marked])


def _veiled(image: Pixels, part: Floats, random: Generator) -> Pixels:
    """Water or a reflection on the glass, through which the scene still shows."""
    haze = np.full_like(image, spoiling.as_pixels(image.mean((0, 1)) * random.uniform(0.9, 1.7)))
    share = cv2.blur(part, (len(image) // 15 + 1,) * 2) * np.float32(random.uniform(0.2, 0.6))
    soft = cv2.blendLinear(cv2.blur(image, (3, 3)), image, part, 1 - part)
    return np.asarray(cv2.blendLinear(haze, soft, share, 1 - share), np.uint8)


def _by_headlights(image: Pixels, horizon: float, random: Generator) -> Pixels:
    """The road ahead is lit, and the sky and the sides are nearly black."""
    y, x = np.linspace(0, 1, len(image))[:, None], np.linspace(0, 1, image.shape[1])
    beam = np.exp(
        -(((x - 0.5) / random.uniform(0.25, 0.6)) ** 2) - ((y - horizon - 0.25) / 0.25) ** 2
    )
    level = random.uniform(40, 110) / max(image.mean(), 1)
    return spoiling.as_pixels(image * (level * (beam + 0.08))[..., None].astype(np.float32))


def _under_snow(image: Pixels, horizon: float, random: Generator) -> Pixels:
    """The ground whitens and keeps some of its marks. What is far darker than it stays dark."""
    rows = np.linspace(0, 1, len(image), dtype=np.float32)[:, None]
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    marks = grey - np.median(grey[rows[:, 0] >= horizon])
    snow = random.uniform(205, 250) + random.uniform(0.1, 0.5) * marks
    snow += random.uniform(0, 4) * spoiling.clouds(image, random, 40, 4)
    depth = np.clip((rows - horizon) / random.uniform(0.02, 0.12), 0, 1)
    share = (depth * np.clip(3 + marks / random.uniform(15, 60), 0, 1)).astype(np.float32)
    white = spoiling.as_pixels(np.dstack([snow] * 3))
    return np.asarray(cv2.blendLinear(white, image, share, 1 - share), np.uint8)


def _as_delivered(image: Pixels, random: Generator) -> Pixels:
    if random.random() < 0.15:
        image = spoiling.captioned(image, random)
    if random.random() < 0.2:
        image = spoiling.noisy(image, random)
    return (
        spoiling.compressed(image, int(random.integers(25, 95))) if random.random() < 0.5 else image
    )
