"""Scenes made from still photos, whose people and clutter are far more varied than a drive's."""

import zlib
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from metatoken_node.camera.labels import Label
from metatoken_node.camera.mosaic import resized
from metatoken_node.camera.regions import FAR_ABOVE_HORIZON, FAR_BELOW_HORIZON, Framing
from metatoken_node.recordings import Frame
from metatoken_node.recordings.coco import CocoEntry
from metatoken_node.training.alterations import blank_canvas, paste, relit, weathered
from metatoken_node.training.labels import Drive
from metatoken_node.training.scenes import PlannedScene, Scene, reframed
from metatoken_node.types import Box, Pixels

_PHOTO_GROUPS = 20
# COCO's labellers stop at about this many people in a photo, and leave the rest unboxed.
_CROWDED = 13
_PHOTOS_A_WALL = 3
_FRAMES_A_STAGING = 3


def photo_scenes(photos: Sequence[CocoEntry], variations: int) -> Iterator[PlannedScene]:
    """Each photo appears `variations` times beside another of its group, and on their walls."""
    for group in range(_PHOTO_GROUPS):
        members, name = photos[group::_PHOTO_GROUPS], f"photos {group}"
        for index in range(variations):
            order = np.random.default_rng([group, index]).permutation(len(members))
            for left, right in zip(order[::2], np.roll(order, -1)[::2], strict=True):
                pair = members[left], members[right]
                seed = zlib.crc32(f"{pair[0].record.id} {index}".encode())
                yield PlannedScene(name, "photos", partial(_pair, pair, seed))
        for index in range(len(members) * variations // _PHOTOS_A_WALL):
            yield PlannedScene(name, "photos", partial(_wall, members, 1000 * index + group))


def staged_scenes(
    drive: Drive, people: Sequence[Pixels], variations: int
) -> Iterator[PlannedScene]:
    """A drive's frames in bad weather, with `cut_outs` of people in them."""
    index = 0
    for number, frame in enumerate(drive.labelled_frames() if people and variations else ()):
        while index * _FRAMES_A_STAGING // variations == number:
            seed = zlib.crc32(f"{drive.name} staged {index}".encode())
            yield PlannedScene(drive.name, "staged", partial(_staged, frame, drive, people, seed))
            index += 1


def _pair(pair: Sequence[CocoEntry], seed: int) -> Scene:
    """Two photos side by side, each filling a far region and the close one below it."""
    random = np.random.default_rng(seed)
    canvas = blank_canvas(random, random.uniform(1.4, 1.8))
    height, width = canvas.shape[:2]
    horizon = random.uniform(0.45, 0.62)
    top = round((horizon - FAR_ABOVE_HORIZON) * height)
    halves = Box(0, top, width // 2, height), Box(width // 2, top, width, height)
    labels: tuple[Label, ...] = ()
    for photo, half in zip(pair, halves, strict=True):
        image = photo.read()
        whole = Box(0, 0, *image.shape[1::-1])
        scale = min(whole.width / half.width, whole.height / half.height) / random.uniform(1, 1.3)
        left = random.uniform(0, whole.width - half.width * scale)
        # Favouring the photo's lower part puts heads in the far region and legs in the close one.
        down = random.uniform(0.4, 1) * (whole.height - half.height * scale)
        crop = Box(left, down, left + half.width * scale, down + half.height * scale)
        labels += paste(image, _labels(photo), crop, canvas, half, random)
    return Scene(relit(canvas, random), labels, Framing.level(horizon))


def _wall(photos: Sequence[CocoEntry], seed: int) -> Scene:
    """Two rows of whole photos, which brings their people and cars down to a street's scale."""
    random = np.random.default_rng(seed)
    canvas = blank_canvas(random, random.uniform(1.4, 1.8))
    height, width = canvas.shape[:2]
    horizon = random.uniform(0.45, 0.55)
    top = round((horizon - FAR_ABOVE_HORIZON) * height)
    middle = round((horizon + FAR_BELOW_HORIZON + random.uniform(0, 0.14)) * height)
    labels: tuple[Label, ...] = ()
    for upper, lower in ((top, middle), (middle, height)):
        left = 0
        while left < width:
            photo = photos[int(random.integers(len(photos)))]
            image = photo.read()
            scale = (lower - upper) / image.shape[0]
            right = min(left + max(round(image.shape[1] * scale), 1), width)
            crop = Box(0, 0, max((right - left) / scale, 1), image.shape[0])
            target = Box(left, upper, right, lower)
            labels += paste(image, _labels(photo), crop, canvas, target, random)
            left = right
    return Scene(relit(weathered(canvas, random), random), labels, Framing.level(horizon))


def _staged(frame: Frame, drive: Drive, people: Sequence[Pixels], seed: int) -> Scene:
    random = np.random.default_rng(seed)
    scene = reframed(frame, drive, random)
    canvas, labels = scene.image, list(scene.labels)
    whole = Box(0, 0, *canvas.shape[1::-1])
    for _ in range(random.integers(5)):
        cut_out, box = _posed(people, whole, scene.framing.horizon or 0.5, random)
        shown = Box(*np.clip(box, 0, whole[2:] * 2).tolist())
        if shown.area and not any(shown.overlap(other.box) for other in labels):
            inside = Box(*np.subtract(shown, box[:2] * 2))
            person = resized(cut_out, int(box.width), int(box.height))[inside.window()]
            behind, opacity = canvas[shown.window()], person[..., 3:] / 255
            lit = person[..., :3] * min(behind.mean() / 128 + 0.25, 1)
            behind[:] = lit * opacity + behind * (1 - opacity)
            labels.append(Label(shown, True))
    return Scene(relit(weathered(canvas, random), random), tuple(labels), scene.framing)


def _posed(
    people: Sequence[Pixels], frame: Box, horizon: float, random: np.random.Generator
) -> tuple[Pixels, Box]:
    """Someone, and where they go, which may be partly out of the frame.

    Most stand. Some lie on the road, and some are so near that their legs fill the picture.
    """
    pose = random.choice(["stands", "lies", "looms"], p=[0.7, 0.2, 0.1])
    heights = {"stands": (0.05, 0.35), "lies": (0.15, 0.5), "looms": (0.5, 2.2)}[pose]
    long = round(frame.height * np.exp(random.uniform(*np.log(heights))))
    sharp = [each for each in people if len(each) >= min(long, len(people[-1])) * 0.6]
    cut_out = sharp[int(random.integers(len(sharp)))]
    short = max(round(long * cut_out.shape[1] / len(cut_out)), 2)
    # From a bonnet camera heads are at the horizon, and from a roof camera below it.
    above = random.uniform(-0.4, 0.3) if long < frame.height / 2 else random.uniform(0, 0.6)
    feet = round(horizon * frame.height + long * (1 - above))
    wide, tall = short, long
    if pose == "lies":
        cut_out, wide, tall = np.rot90(cut_out, random.choice([1, 3])).copy(), long, short
    if pose != "looms":
        feet = min(feet, int(frame.height))
    left = int(random.integers(-wide // 3, int(frame.width) - wide * 2 // 3))
    return cut_out, Box(left, feet - tall, left + wide, feet)


def _labels(photo: CocoEntry) -> tuple[Label, ...]:
    whole = Label(Box(0, 0, photo.record.width, photo.record.height), False)
    labels = photo.labels or ()
    return (*labels, whole) if len(labels) >= _CROWDED else labels
