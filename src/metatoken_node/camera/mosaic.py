"""The regions of a frame packed into the tiles that the vision encoder sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from metatoken_node.camera.regions import FAR_ABOVE_HORIZON, FAR_BELOW_HORIZON, REGION_BANDS
from metatoken_node.types import Box, Boxes, Pixels, Region

SIDE_PX = 512
PATCH_PX = 16
TOKEN_PX = 64
_LEAST_MEAN = 0.3


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each region goes in a column of square tiles.

    Edges lie on the 64-pixel grid of image tokens, so that no token belongs to two regions.
    Patches are numbered row by row down the column.
    """

    slots: Mapping[str, Box]

    def __str__(self) -> str:
        return (
            f"mean from {_LEAST_MEAN}; far band -{FAR_ABOVE_HORIZON} to +{FAR_BELOW_HORIZON}; "
            + ", ".join(
                f"{name} {slot.width}x{slot.height}+{slot.left}+{slot.top}"
                for name, slot in self.slots.items()
            )
        )

    @property
    def height_px(self) -> int:
        return int(max(slot.bottom for slot in self.slots.values()))

    @cached_property
    def patches(self) -> dict[str, NDArray[np.intp]]:
        """For each region, its patches' numbers as (rows, columns)."""
        numbers = np.arange(self.height_px * SIDE_PX // PATCH_PX**2).reshape(
            -1, SIDE_PX // PATCH_PX
        )
        return {name: numbers[slot.window(PATCH_PX)] for name, slot in self.slots.items()}

    def compose(self, image: Pixels, regions: Sequence[Region]) -> Pixels:
        """(height_px, 512, 3)"""
        mosaic = np.empty((self.height_px, SIDE_PX, 3), np.uint8)
        for region in regions:
            slot = self.slots[region.name]
            tile = resized(image[region.box.window()], int(slot.width), int(slot.height))
            mosaic[slot.window()] = tile
        return mosaic

    def patch_boxes(self, regions: Sequence[Region]) -> Boxes:
        """Where each patch lies in the frame."""
        boxes = np.empty((self.height_px * SIDE_PX // PATCH_PX**2, 4))
        for region in regions:
            numbers = self.patches[region.name]
            x = np.linspace(region.box.left, region.box.right, numbers.shape[1] + 1)
            y = np.linspace(region.box.top, region.box.bottom, numbers.shape[0] + 1)[:, None]
            boxes[numbers] = np.stack(np.broadcast_arrays(x[:-1], y[:-1], x[1:], y[1:]), axis=-1)
        return boxes

    @cache  # noqa: B019  Layouts are constants.
    def neighbours(self, steps: tuple[tuple[int, int], ...]) -> NDArray[np.intp]:
        """(patches, steps): the patch so many rows and columns away in the frame, or -1 if none."""
        parts = list(self.patches.values())
        bands = np.hstack(parts[:2]), np.hstack(parts[2:])
        strides = [bands[0].shape[1] // band.shape[1] for band in bands]
        grid = np.vstack([band.repeat(by, axis=1) for band, by in zip(bands, strides, strict=True)])
        stride = np.repeat(strides, [len(band) for band in bands])[:, None]
        margin = int(np.abs(steps).max()) * max(strides)
        padded, (rows, columns) = (
            np.pad(grid, margin, constant_values=-1),
            np.indices(grid.shape) + margin,
        )
        found = np.empty((grid.max() + 1, len(steps)), np.intp)
        found[grid] = np.dstack(
            [padded[rows + down, columns + right * stride] for down, right in steps]
        )
        return found


# Far regions get more pixels because their pedestrians are small.
MOSAIC = Layout(
    {
        "far_left": Box(0, 0, 512, 192),
        "far_right": Box(0, 192, 512, 384),
        "close_left": Box(0, 384, 256, 512),
        "close_right": Box(256, 384, 512, 512),
    }
)
TILES = Layout(
    {name: Box(0, 512 * row, 512, 512 * (row + 1)) for row, name in enumerate(REGION_BANDS)}
)
WHOLE = Layout({"whole": Box(0, 0, SIDE_PX, SIDE_PX)})
LAYOUTS = {"mosaic": MOSAIC, "tiles": TILES}


def brightened(mosaic: Pixels) -> Pixels:
    """A gamma that lifts a dark picture's mean, since the encoder makes more of night that way."""
    mean = max(float(mosaic[::4, ::4].mean()), 1) / 255
    if mean >= _LEAST_MEAN:
        return mosaic
    levels = 255 * np.linspace(0, 1, 256) ** (np.log(_LEAST_MEAN) / np.log(mean))
    return np.asarray(cv2.LUT(mosaic, levels.round().astype(np.uint8)), np.uint8)


def resized(image: Pixels, width_px: int, height_px: int) -> Pixels:
    # Area averaging avoids aliasing when shrinking, but draws blocks when enlarging.
    shrinks = width_px <= image.shape[1] and height_px <= image.shape[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    while not shrinks and image.shape[0] >= 2 * height_px:
        image = resized(image, image.shape[1], image.shape[0] // 2)
    while not shrinks and image.shape[1] >= 2 * width_px:
        image = resized(image, image.shape[1] // 2, image.shape[0])
    return np.asarray(cv2.resize(image, (width_px, height_px), interpolation=method))


def swapped(image: Pixels) -> Pixels:
    """RGB to BGR, or back."""
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2BGR), np.uint8)
