"""Drawn streets, the same on every board."""

import cv2
import numpy as np

from metatoken_node.types import Pixels

HORIZON = 0.5
_WIDTH, _HEIGHT = 1280, 720


def streets() -> list[Pixels]:
    """An empty one, and two with people."""
    return [
        _street(seed, walkers)
        for seed, walkers in enumerate(((), ((400, 560),), ((900, 470), (1050, 600))))
    ]


def _street(seed: int, walkers: tuple[tuple[int, int], ...]) -> Pixels:
    random, middle = np.random.default_rng(seed), round(HORIZON * _HEIGHT)
    image = np.empty((_HEIGHT, _WIDTH, 3), np.uint8)
    image[:middle], image[middle:] = (150, 185, 225), (125, 122, 118)
    for left in range(0, _WIDTH, 80):
        top = middle - int(random.integers(60, 260))
        image[top:middle, left : left + 76] = random.integers(110, 190) + random.integers(
            -20, 20, 3
        )
        for x in range(left + 8, left + 70, 22):
            for y in range(top + 10, middle - 20, 30):
                image[y : y + 16, x : x + 12] = 60
    for x in (-300, 640, 1580):
        cv2.line(image, (640, middle), (x, _HEIGHT), (230, 230, 225), 4, cv2.LINE_AA)
    for x, feet in walkers:
        _draw_walker(image, x, feet, 1.2 * (feet - middle))
    blotches = cv2.resize(random.normal(0, 8, (90, 160)), (_WIDTH, _HEIGHT))[..., None]
    grain = random.normal(0, 5, image.shape)
    return np.asarray(
        np.clip(cv2.GaussianBlur(image, (0, 0), 1) + blotches + grain, 0, 255), np.uint8
    )


def _draw_walker(image: Pixels, x: int, feet: int, tall: float) -> None:
    def limb(colour: tuple[int, ...], width: float, *joints: tuple[float, float]) -> None:
        points = np.round((x, feet) + np.array(joints) * (tall, -tall)).astype(np.int32)
        cv2.polylines(image, [points], False, colour, round(width * tall), cv2.LINE_AA)

    trousers, coat, skin, hair = (35, 45, 80), (150, 40, 40), (215, 165, 135), (40, 30, 25)
    limb(trousers, 0.08, (0.14, 0.03), (0.08, 0.28), (0, 0.5), (-0.04, 0.27), (-0.15, 0.04))
    limb(coat, 0.18, (0, 0.56), (0, 0.76))
    limb(coat, 0.06, (0.16, 0.54), (0.1, 0.65), (0, 0.8), (-0.11, 0.65), (-0.14, 0.52))
    limb(skin, 0.05, (0.17, 0.52), (0.17, 0.5))
    limb(hair, 0.11, (0, 0.94), (0, 0.93))
    limb(skin, 0.09, (0.015, 0.92), (0.015, 0.9))
