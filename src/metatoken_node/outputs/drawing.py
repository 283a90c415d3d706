"""Lines and captions over a frame."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import ArrayLike

from metatoken_node.camera.mosaic import resized
from metatoken_node.types import Box, Pixels, Region

Colour = tuple[int, int, int]

WHITE, BLACK = (255, 255, 255), (0, 0, 0)
_LONGEST_SIDE_PX = 1280
_HATCH_PX, _DASH_PX = 12, 8


def corners_of(shape: Box | Region) -> list[tuple[float, float]]:
    if isinstance(shape, Region):
        return list(shape.outline) or corners_of(shape.box)
    left, top, right, bottom = shape
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


class Canvas:
    """A copy of a frame, drawn on in the frame's own coordinates."""

    def __init__(self, image: Pixels, keeps_size: bool = False) -> None:
        height, width = image.shape[:2]
        self.scale = 1 if keeps_size else min(_LONGEST_SIDE_PX / max(height, width), 1)
        # Video codecs want even sides.
        size = (max(int(side * self.scale) // 2, 1) * 2 for side in (width, height))
        self.pixels = image.copy() if keeps_size else resized(image, *size)
        self._zoom = max(round(self.pixels.shape[1] / _LONGEST_SIDE_PX), 1)
        self._font = cv2.FONT_HERSHEY_SIMPLEX, max(self.pixels.shape[1] / 2400, 0.36)
        self._captions: list[Box] = []

    def outline(
        self, corners: ArrayLike, colour: Colour, width_px: int = 1, is_dashed: bool = False
    ) -> None:
        points = np.round(np.multiply(corners, self.scale)).astype(np.int32)
        lines = [np.vstack([points, points[:1]])]
        if is_dashed:
            steps = (
                np.linspace(
                    start, end, int(np.hypot(*(end - start)) / _DASH_PX / self._zoom / 2) * 2 + 2
                )
                for start, end in pairwise(lines[0])
            )
            lines = list(np.vstack(list(steps)).round().astype(np.int32).reshape(-1, 2, 2))
        cv2.polylines(self.pixels, lines, False, colour, width_px * self._zoom)

    def hatch(self, box: Box, colour: Colour) -> None:
        left, top, right, bottom = (round(edge * self.scale) for edge in box)
        inside = self.pixels[top:bottom, left:right]
        rows, columns = np.indices(inside.shape[:2])
        inside[(left + columns + top + rows) % _HATCH_PX < 2] = colour

    def curve(self, points: np.ndarray, caption: str, colour: Colour) -> None:
        """`points` is (n, 2), as fractions of the frame's size."""
        visible = points[np.abs(points[:, 1] - 0.5) <= 0.5]
        if len(visible):
            pixels = np.round(visible * self.pixels.shape[1::-1]).astype(np.int32)
            cv2.polylines(self.pixels, [pixels], False, colour, 1, cv2.LINE_AA)
            left, top = (pixels[len(pixels) * 5 // 6] / self.scale).tolist()
            self.caption(caption, left, top, colour)

    def spare(self, box: Box) -> None:
        """Keep captions off it."""
        self._captions.append(Box(*(edge * self.scale for edge in box)))

    def caption(
        self, text: str, x: float, y: float, colour: Colour = WHITE, way: int = 1
    ) -> Box | None:
        """Below that point, or above it if `way` is -1, on the first free line of three.

        Gives where it went.
        """
        (width, height), descent = cv2.getTextSize(text, *self._font, self._zoom)
        wide, tall = width + 6, height + descent + 2
        left = int(np.clip(x * self.scale, 0, max(self.pixels.shape[1] - wide, 0)))
        for line in range(3):
            top = round(y * self.scale) + way * line * (tall + 1) - (tall + 1) * (way < 0)
            top = int(np.clip(top, 0, self.pixels.shape[0] - tall))
            place = Box(left, top, left + wide, top + tall)
            if not any(map(place.overlap, self._captions)):
                self._captions.append(place)
                self.pixels[place.window()] //= 4
                origin = left + 3, top + height + 2
                cv2.putText(self.pixels, text, origin, *self._font, colour, self._zoom, cv2.LINE_AA)
                return Box(*(edge / self.scale for edge in place))
        return None
