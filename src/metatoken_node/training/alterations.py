"""Pictures moved, relit and rained on, with their labels kept in step."""

from collections.abc import Sequence

import cv2
import numpy as np

from metatoken_node.camera.labels import Label
from metatoken_node.camera.mosaic import resized
from metatoken_node.camera.shapes import SMALLEST_SHARE
from metatoken_node.types import Box, Numbers, Pixels


def blank_canvas(random: np.random.Generator, aspect: float) -> Pixels:
    height = int(random.integers(340, 760))
    return np.zeros((height, round(height * aspect), 3), np.uint8)


def paste(
    image: Pixels,
    labels: Sequence[Label],
    crop: Box,
    canvas: Pixels,
    target: Box,
    random: np.random.Generator,
) -> tuple[Label, ...]:
    """Draw `crop` of the image at `target`, mirrored half the time, and move its labels along."""
    mirrored = random.random() < 0.5
    piece = resized(image[crop.window()], int(target.width), int(target.height))
    canvas[target.window()] = piece[:, ::-1] if mirrored else piece
    sides = (target.right, target.left) if mirrored else (target.left, target.right)
    moved = []
    for label in labels:
        if shown := label.box.overlap(crop):
            left, right = sorted(np.interp(label.box[::2], crop[::2], sides))
            top, bottom = np.interp(label.box[1::2], crop[1::2], target[1::2])
            is_pedestrian = label.is_pedestrian and shown >= SMALLEST_SHARE * label.box.area
            moved.append(Label(Box(left, top, right, bottom), bool(is_pedestrian)))
    return tuple(moved)


def relit(image: Pixels, random: np.random.Generator) -> Pixels:
    """Other exposure, haze, focus, noise and compression; a night in one scene of three."""
    light = (image / np.float32(255)) ** random.uniform(0.75, 1.3)
    if random.random() < 1 / 3:
        light = _night(light, random)
    else:
        haze = random.uniform(0, 0.25)
        light = (light * (1 - haze) + haze * 0.5) * random.uniform(0.85, 1.1, 3)
    lit = np.clip(light * 255, 0, 255).astype(np.uint8)
    soft = cv2.GaussianBlur(lit, (0, 0), random.uniform(0.2, 0.9))
    _, jpeg = cv2.imencode(".jpg", soft, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(55, 95))])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)


def _night(light: Numbers, random: np.random.Generator) -> Numbers:
    """Pools of coloured light, lamps that glare, and a sensor's noise. Values are 0 to 1."""
    height, width = light.shape[:2]
    pools = cv2.resize(random.uniform(0.4, 1.3, (3, 5)), (width, height))[..., None]
    street_lamp = np.array([1, 0.7, 0.3]) ** random.uniform(-0.3, 1.2)
    light = light ** random.uniform(1, 1.5) * random.uniform(0.25, 0.7) * pools * street_lamp
    lamps = np.zeros((height // 4, width // 4, 3), np.float32)
    for x, y, radius, tint in random.random((random.integers(12), 4)):
        centre = round(x * width / 4), round((0.2 + 0.45 * y) * height / 4)
        colour = (3.0, 3 * tint**0.5, 3 * tint)
        cv2.circle(lamps, centre, round(height * 0.003 * radius), colour, cv2.FILLED)
    glare = cv2.GaussianBlur(lamps, (0, 0), 0.6) + cv2.GaussianBlur(lamps, (0, 0), height / 150)
    noise = random.normal(0, random.uniform(0.003, 0.015), light.shape)
    return np.asarray(light + cv2.resize(glare, (width, height)) + noise)


def weathered(image: Pixels, random: np.random.Generator) -> Pixels:
    """Drops on the windscreen in one scene of three, and shake or a soft lens in two."""
    height, width = image.shape[:2]
    if random.random() < 1 / 3:
        drops = np.zeros((height, width), np.float32)
        for x, y, radius in random.random((random.integers(10, 60), 3)):
            centre = round(x * width), round(y * height)
            cv2.circle(drops, centre, round(height * (0.004 + 0.02 * radius)), 1, cv2.FILLED)
        drops = np.asarray(cv2.GaussianBlur(drops, (0, 0), height / 200), np.float32)
        smeared = cv2.GaussianBlur(image, (0, 0), height / 120)
        image = np.asarray(cv2.blendLinear(smeared, image, drops, 1 - drops), np.uint8)
    shake, softening = int(random.integers(2, width // 200 + 3)), random.uniform(0.5, 0.8)
    if (kind := random.integers(3)) == 0:
        return np.asarray(cv2.blur(image, (shake, 1)), np.uint8)
    if kind == 1:
        small = resized(image, round(width * softening), round(height * softening))
        return resized(small, width, height)
    return image
