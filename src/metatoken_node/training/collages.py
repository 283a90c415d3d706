"""Views made from still photos, whose people and clutter are far more varied than a drive's."""

import zlib
from collections.abc import Iterator, Sequence
from functools import partial

import cv2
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
_CUT_OUT_HEIGHT_PX = 96


def photo_scenes(photos: Sequence[CocoEntry], variations: int) -> Iterator[PlannedScene]:
    """Each photo appears `variations` times beside another of its group, and on their walls."""
    for group in range(_PHOTO_GROUPS):
        members, name = photos[group::_PHOTO_GROUPS], f"photos {group}"
        for index in range(variations):
            order = np.random.default_rng([group, index]).permutation(len(members))
            for left, right in zip(order[::2], np.roll(order, -1)[::2], strict=True):
                pair = members[left], members[right]
                seed = zlib.crc32(f"{pair[0].record.id} {index}".encode())
                yield PlannedScene(name, "made", partial(_pair, pair, seed))
        for index in range(len(members) * variations // _PHOTOS_A_WALL):
            yield PlannedScene(name, "made", partial(_wall, members, 1000 * index + group))


def staged_scenes(
    drive: Drive, photos: Sequence[CocoEntry], variations: int
) -> Iterator[PlannedScene]:
    """A drive's frames in bad weather, with people from the photos standing in them."""
    standing = [
        (photo, each.box) for photo in photos for each in photo.labels or () if _stands(photo, each)
    ]
    index = 0
    for number, frame in enumerate(drive.labelled_frames() if standing and variations else ()):
        while index * _FRAMES_A_STAGING // variations == number:
            seed = zlib.crc32(f"{drive.name} staged {index}".encode())
            yield PlannedScene(drive.name, "made", partial(_staged, frame, drive, standing, seed))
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


def _staged(
    frame: Frame, drive: Drive, standing: Sequence[tuple[CocoEntry, Box]], seed: int
) -> Scene:
    random = np.random.default_rng(seed)
    scene = reframed(frame, drive, random)
    canvas, labels = scene.image, list(scene.labels)
    height, width = canvas.shape[:2]
    for _ in range(random.integers(5)):
        photo, source = standing[int(random.integers(len(standing)))]
        tall = round(height * np.exp(random.uniform(np.log(0.05), np.log(0.35))))
        wide = max(round(tall * source.width / source.height), 2)
        # From a bonnet camera heads are at the horizon, and from a roof camera below it.
        head = (scene.framing.horizon or 0.5) * height + tall * random.uniform(-0.3, 0.4)
        top, left = int(np.clip(head, 0, height - tall)), int(random.integers(width - wide))
        box = Box(left, top, left + wide, top + tall)
        if not any(box.overlap(other.box) for other in labels):
            cut_out = resized(_cut_out(photo.read(), source), wide, tall).astype(np.float32)
            behind, opacity = canvas[box.window()], cut_out[..., 3:] / 255
            person = cut_out[..., :3] * min(behind.mean() / 128 + 0.25, 1)
            behind[:] = person * opacity + behind * (1 - opacity)
            labels.append(Label(box, True))
    return Scene(relit(weathered(canvas, random), random), tuple(labels), scene.framing)


def _cut_out(image: Pixels, box: Box) -> Pixels:
    """The person in `box`, as RGBA. The labels have no masks, so GrabCut finds the outline."""
    scale = _CUT_OUT_HEIGHT_PX / box.height
    margin, width = _CUT_OUT_HEIGHT_PX // 8, max(round(box.width * scale), 4)
    shift = np.array([[1, 0, margin - box.left * scale], [0, 1, margin - box.top * scale]])
    small = resized(image, round(image.shape[1] * scale), round(image.shape[0] * scale))
    size = width + 2 * margin, _CUT_OUT_HEIGHT_PX + 2 * margin
    piece = cv2.warpAffine(small, shift, size, borderMode=cv2.BORDER_REPLICATE)
    mask = np.full(piece.shape[:2], cv2.GC_BGD, np.uint8)
    inside = mask[margin:-margin, margin:-margin]
    inside[:] = cv2.GC_PR_FGD
    inside[margin : -3 * margin, width * 2 // 5 : width * 3 // 5 + 1] = cv2.GC_FGD
    cv2.setRNGSeed(0)
    models = np.zeros((2, 1, 65))
    cv2.grabCut(piece, mask, (0, 0, 0, 0), models[0], models[1], 2, cv2.GC_INIT_WITH_MASK)
    opacity = np.isin(inside, (cv2.GC_FGD, cv2.GC_PR_FGD)) * np.uint8(255)
    return np.dstack([piece[margin:-margin, margin:-margin], cv2.blur(opacity, (2, 2))])


def _stands(photo: CocoEntry, label: Label) -> bool:
    """Upright, of some size, and neither cut off by the photo's edge nor behind another person."""
    box = label.box
    return (
        label.is_pedestrian
        and box.height >= max(2 * box.width, 50)
        and 2 < box.top < box.bottom < photo.record.height - 2
        and sum(box.overlap(other.box) for other in photo.labels or ()) < 1.2 * box.area
    )


def _labels(photo: CocoEntry) -> tuple[Label, ...]:
    whole = Label(Box(0, 0, photo.record.width, photo.record.height), False)
    labels = photo.labels or ()
    return (*labels, whole) if len(labels) >= _CROWDED else labels
