"""A small picture of each of an audit's most serious events."""

import base64

import cv2
import numpy as np

from metatoken_node.audit.events import Event
from metatoken_node.camera.mosaic import resized
from metatoken_node.types import Box, Boxes, Disagreement, Pixels

MOST_CROPS = 200
_SIDE_PX, _CONTEXT = 192, 1.7
# As in audit.css.
_COLOURS = {"primary": (63, 216, 255), "missed": (255, 140, 26), "ghost": (231, 166, 255)}


class Crops:
    def __init__(self) -> None:
        self._files: dict[Event, str] = {}

    def offer(self, event: Event, found: Disagreement, image: Pixels, theirs: Boxes) -> None:
        if event.best is found or event not in self._files:
            self._files[event] = _crop(image, found, theirs)
        if len(self._files) > 2 * MOST_CROPS:
            kept = sorted(self._files, key=lambda each: -each.weight)[:MOST_CROPS]
            self._files = {each: self._files[each] for each in kept}

    def of(self, event: Event) -> str | None:
        """A JPEG in base64."""
        return self._files.get(event)


def _crop(image: Pixels, found: Disagreement, theirs: Boxes) -> str:
    (height, width), box = image.shape[:2], found.box
    side = int(np.clip(_CONTEXT * max(box.width, box.height), 1, min(width, height)))
    left = int(np.clip((box.left + box.right - side) / 2, 0, width - side))
    top = int(np.clip((box.top + box.bottom - side) / 2, 0, height - side))
    crop = resized(image[Box(left, top, left + side, top + side).window()], _SIDE_PX, _SIDE_PX)
    for edges, name in (*((each, "primary") for each in theirs), (np.array(box), found.kind)):
        corners = (np.reshape(edges, (2, 2)) - (left, top)) * _SIDE_PX / side
        start, end = corners.clip(-2, _SIDE_PX + 2).round().astype(int).tolist()
        cv2.rectangle(crop, start, end, _COLOURS[name], 1 if name == "primary" else 2)
    _, file = cv2.imencode(".jpg", crop[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
    return base64.b64encode(file.tobytes()).decode()
