"""What a failing camera does to a picture. Each spoils all of it, enough to hide a person."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from metatoken_node.camera.mosaic import resized
from metatoken_node.types import Floats, Numbers, Pixels

Spoiler = Callable[[Pixels, Generator], Pixels]
_BLANKS = (0, 0, 0), (128, 128, 128), (0, 135, 0), (255, 255, 255)
_BARS = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1), (0, 0, 0)]


def blank(image: Pixels, random: Generator) -> Pixels:
    """As a buffer that was never filled."""
    return np.full_like(image, _BLANKS[random.integers(len(_BLANKS))])


def cover(image: Pixels, random: Generator) -> Pixels:
    colour = random.uniform(0, 15.5) ** 2 * random.uniform(random.random(), 1, 3)
    shade = 1 + random.uniform(0, 0.3) * clouds(image, random, 2, 1)
    return noisy(as_pixels(shade[..., None] * colour.astype(np.float32)), random)


def mud(image: Pixels, random: Generator) -> Pixels:
    colour = random.uniform(25, 150) * np.array([1, 0.75, 0.5]) ** random.uniform(0, 1.3)
    grain = clouds(image, random, random.integers(8, 60), random.integers(1, 5))
    shade = 1 + 0.3 * random.random() ** 2 * grain
    return noisy(as_pixels(shade[..., None] * colour.astype(np.float32)), random)


def pattern(image: Pixels, random: Generator) -> Pixels:
    """Any texture that is no scene, to stand for the faults that nobody has thought of."""
    field = clouds(image, random, round(np.exp(random.uniform(1.5, 5.3))), random.integers(1, 5))
    field = (field, np.abs(field), np.sin(4 * field), np.round(field))[random.integers(4)]
    tint = random.uniform(5, 50) * random.uniform(random.uniform(-1, 1), 1, 3)
    colour = random.uniform(30, 230) * random.uniform(random.random(), 1, 3)
    return as_pixels(field[..., None] * tint.astype(np.float32) + colour.astype(np.float32))


def water(image: Pixels, random: Generator) -> Pixels:
    """A drop is a lens out of focus, and may show the scene turned over."""
    turned = np.ascontiguousarray(image[:: random.choice([1, 1, -1])])
    return _toned(defocus(turned, random), random.uniform(0.6, 1.1), random.uniform(0, 60))


def flare(image: Pixels, random: Generator) -> Pixels:
    glow = random.uniform(215, 330) * np.array([1, 0.95, 0.8]) ** random.uniform(-0.3, 1)
    return _toned(image, random.uniform(0, 0.3), glow)


def fog(image: Pixels, random: Generator) -> Pixels:
    through = random.uniform(0.02, 0.2)
    return _toned(image, through, (1 - through) * random.uniform(140, 235))


def darkness(image: Pixels, random: Generator) -> Pixels:
    return noisy(_toned(image, random.uniform(0, 0.06), random.uniform(0, 12)), random)


def overexposure(image: Pixels, random: Generator) -> Pixels:
    return _toned(image, random.uniform(3, 12), random.uniform(130, 220))


def defocus(image: Pixels, random: Generator) -> Pixels:
    size = image.shape[1::-1]
    small = resized(image, 160, max(160 * size[1] // size[0], 1))
    blurred = cv2.GaussianBlur(small, (0, 0), np.exp(random.uniform(0.1, 1.9)))
    return np.asarray(cv2.resize(blurred, size, interpolation=cv2.INTER_CUBIC), np.uint8)


def smear(image: Pixels, random: Generator) -> Pixels:
    length = max(round(image.shape[1] * random.uniform(0.025, 0.1)), 2)
    return np.asarray(cv2.blur(image, (length, 1) if random.random() < 0.7 else (1, length)))


def coarse_jpeg(image: Pixels, random: Generator) -> Pixels:
    return compressed(image, int(random.integers(1, 4)))


def repeated_row(image: Pixels, random: Generator) -> Pixels:
    return np.repeat(image[[random.integers(len(image) // 5, len(image) // 2)]], len(image), 0)


def wrong_stride(image: Pixels, random: Generator) -> Pixels:
    height, width = image.shape[:2]
    stride = width + random.choice([-1, 1]) * 2 ** random.integers(1, 7)
    places = np.arange(height)[:, None] * stride + np.arange(width)
    return np.asarray(image.reshape(-1, 3).take(places, axis=0, mode="wrap"), np.uint8)


def colour_bars(image: Pixels, random: Generator) -> Pixels:
    bars = np.array([_BARS[: random.integers(7, 9)]] * 4) * random.choice([191, 255])
    if random.random() < 0.5:
        bars[3] = random.permutation(bars[3]) * random.random()
    size = image.shape[1::-1]
    return noisy(
        as_pixels(cv2.resize(as_pixels(bars), size, None, 0, 0, cv2.INTER_NEAREST)), random
    )


def static(image: Pixels, random: Generator) -> Pixels:
    shape = *image.shape[:2], random.choice([1, 3])
    noise = random.standard_normal(shape, np.float32) * np.float32(random.uniform(25, 100))
    return as_pixels(_toned(image, random.uniform(0, 0.2), random.uniform(30, 130)) + noise)


def frost(image: Pixels, random: Generator) -> Pixels:
    ice = _toned(defocus(image, random), 0.35, np.array([130, 140, 150]) * random.uniform(0.3, 1.1))
    return _scribbled(ice, random, 4000, 0.03, ice.mean() * np.array([[0.9] * 3, [1.4] * 3]))


def debris(image: Pixels, random: Generator) -> Pixels:
    """A leaf, paper or grit: some colour, with strokes of any size on it."""
    colours = random.uniform(20, 230) * random.uniform(random.uniform(0, 0.8), 1.1, (2, 3))
    colours[1] *= random.uniform(0.5, 1.6)
    ground, length = np.full_like(image, colours[0]), np.exp(random.uniform(-4.5, -1.5))
    count = min(round(random.uniform(10, 60) / length), 4000)
    strokes = _scribbled(ground, random, count, length, colours)
    return np.asarray(cv2.GaussianBlur(strokes, (0, 0), random.uniform(0.3, 2.5)), np.uint8)


def _scribbled(
    image: Pixels, random: Generator, count: int, length: float, colours: Numbers
) -> Pixels:
    """In place, in mixtures of two `colours`. `length` is a fraction of the width."""
    size, boldest = np.array(image.shape[1::-1]), random.integers(2, 8)
    starts = random.random((count, 2)) * size
    turns = random.uniform(0, np.pi) + random.normal(0, 2 * random.random() ** 2, count)
    ends = starts + length * size[0] * np.column_stack([np.cos(turns), np.sin(turns)])
    mixtures = colours[0] + random.random((count, 1)) * (colours[1] - colours[0])
    lines = starts.astype(int), ends.astype(int), mixtures, random.integers(1, boldest, count)
    for start, end, colour, thickness in zip(*(each.tolist() for each in lines), strict=True):
        cv2.line(image, start, end, colour, thickness)
    return image


def shuffled_blocks(image: Pixels, random: Generator) -> Pixels:
    side = max(image.shape[1] // int(random.integers(25, 120)), 2)
    rows, columns = len(image) // side, image.shape[1] // side
    blocks = image[: rows * side, : columns * side].reshape(rows, side, columns, side, 3)
    blocks = random.permutation(blocks.swapaxes(1, 2).reshape(-1, side, side, 3))
    whole = blocks.reshape(rows, columns, side, side, 3).swapaxes(1, 2).reshape(rows * side, -1, 3)
    return resized(whole, *image.shape[1::-1])


def pixelation(image: Pixels, random: Generator) -> Pixels:
    size, columns = image.shape[1::-1], int(random.integers(20, 45))
    small = resized(image, columns, max(columns * size[1] // size[0], 1))
    return np.asarray(cv2.resize(small, size, interpolation=cv2.INTER_NEAREST), np.uint8)


def interference(image: Pixels, random: Generator) -> Pixels:
    y, x = np.indices(image.shape[:2], np.float32) / len(image)
    turn = random.uniform(0, np.pi)
    waves = np.sin(random.uniform(80, 600) * (np.sin(turn) * y + np.cos(turn) * x))
    tint = random.uniform(30, 100) * random.uniform(random.uniform(-1, 1), 1, 3).astype(np.float32)
    return as_pixels(_toned(image, 0.15, random.uniform(40, 150)) + tint * waves[..., None])


def snow_on_the_glass(image: Pixels, random: Generator) -> Pixels:
    flakes = clouds(image, random, 50, 3)[..., None]
    white = as_pixels(np.repeat(215 + 12 * flakes, 3, axis=2))
    return np.where(flakes > -1, white, defocus(image, random))


def ripples(image: Pixels, random: Generator) -> Pixels:
    """A sheet of running water, or shattered glass."""
    reach = 0.025 * image.shape[1]
    y, x = (each + reach * clouds(image, random, 40, 2) for each in np.indices(image.shape[:2]))
    across, down = x.astype(np.float32), y.astype(np.float32)
    return np.asarray(cv2.remap(image, across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT))


def wrong_bits(image: Pixels, random: Generator) -> Pixels:
    """The low bits of each sample, taken for the high ones."""
    return np.asarray(image << int(random.integers(3, 6)), np.uint8)


def torn_rows(image: Pixels, random: Generator) -> Pixels:
    """As an analogue link that has lost its line sync."""
    shifts = random.normal(0, 0.05 * image.shape[1], len(image)).astype(int)
    return np.stack([np.roll(row, shift, 0) for row, shift in zip(image, shifts, strict=True)])


def no_signal(image: Pixels, random: Generator) -> Pixels:
    screen, (height, width) = np.full_like(image, (0, 0, 200)), image.shape[:2]
    corner = round(0.15 * width), round(random.uniform(0.5, 0.7) * height)
    cv2.putText(screen, "NO SIGNAL", corner, 0, width / 250, (255, 255, 255), width // 100 + 1)
    return screen


def tape(image: Pixels, random: Generator) -> Pixels:
    """With a chequered print."""
    y, x = np.indices(image.shape[:2]) // max(image.shape[1] // 80, 1)
    return np.asarray(random.integers(30, 230, (2, 3))[(y + x) % 2], np.uint8)


def captioned(image: Pixels, random: Generator) -> Pixels:
    """With a dash camera's date and speed along the bottom."""
    (height, width), image = image.shape[:2], image.copy()
    text = "{}/{}/{} {}:{}:{}  {} KM/H  N{}.{}".format(*random.integers(10, 60, 9))
    corner = round(random.uniform(0, 0.4) * width), round(random.uniform(0.93, 0.99) * height)
    scale = height / random.uniform(500, 900)
    cv2.putText(image, text, corner, 0, scale, (255, 255, 255), round(1 + scale), cv2.LINE_AA)
    return image


def compressed(image: Pixels, quality: int) -> Pixels:
    _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)


def noisy(image: Pixels, random: Generator) -> Pixels:
    """With anything from none to a cheap sensor's."""
    noise = random.standard_normal((*image.shape[:2], random.choice([1, 3])), np.float32)
    return as_pixels(image + noise * np.float32(10 * random.random() ** 2))


def clouds(
    image: Pixels, random: Generator, across: int | np.integer, octaves: int | np.integer
) -> Floats:
    """Smooth noise of the image's size and of about unit variance, from `across` bumps wide on."""
    (height, width), fading = image.shape[:2], random.uniform(0.4, 1)
    total = np.zeros((height, width), np.float32)
    for octave in range(octaves):
        columns = min(int(across) << octave, width)
        bumps = random.standard_normal((columns * height // width + 1, columns), np.float32)
        total += fading**octave * cv2.resize(bumps, (width, height), interpolation=cv2.INTER_CUBIC)
    return total


def as_pixels(levels: NDArray[Any]) -> Pixels:
    return np.asarray(np.clip(levels + 0.5, 0, 255), np.uint8)


def _toned(image: Pixels, gain: float, offset: float | Numbers) -> Pixels:
    table = as_pixels(np.arange(256)[:, None, None] * gain + np.broadcast_to(offset, 3))
    return np.asarray(cv2.LUT(image, table), np.uint8)
