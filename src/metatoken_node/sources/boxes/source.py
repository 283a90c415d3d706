"""The conventional detector as a source."""

from collections.abc import Sequence

import numpy as np

from metatoken_node.camera.regions import USUAL_HORIZONS
from metatoken_node.camera.view import View
from metatoken_node.errors import MetaTokenError
from metatoken_node.sources.boxes.model import MOST_STRETCH, BoxModel
from metatoken_node.sources.evidence import Evidence, Objects
from metatoken_node.types import PERSON, Box, Pedestrian, SourceName

# Of the frame's height. It is more than the far band's, so that near pedestrians keep their heads.
_ABOVE_HORIZON = 0.25
_LEAST_CHANCE, _LEAST_LISTED = 0.005, 0.05


class BoxSource:
    name: SourceName = "boxes"

    def __init__(self, model: BoxModel) -> None:
        self._model = model

    def observe(self, views: Sequence[View]) -> list[Evidence]:
        return list(map(self._evidence, views))

    def _evidence(self, view: View) -> Evidence:
        window = self._window(view)
        edges, chances = self._model.detect(view.image[window.window()])
        if not (np.isfinite(edges).all() and np.isfinite(chances).all()):
            return Evidence(self.name, view.stamp_ns, view.crop, "its output is not finite")
        kept = chances.max(axis=1) >= _LEAST_CHANCE
        by_class = dict(zip(self._model.preset.classes, chances[kept].T.astype(float), strict=True))
        objects = Objects(window, edges[kept] + np.tile(window[:2], 2).astype(float), by_class)
        return Evidence(self.name, view.stamp_ns, view.crop, objects=objects)

    def _window(self, view: View) -> Box:
        """The watched rows, and as many above them as fill the input without much stretching."""
        (width, height), bottom = view.crop.size, view.crop.quadrants[-1].box.bottom
        highest, _ = view.framing.horizon_rows or USUAL_HORIZONS
        input_width, input_height = self._model.preset.input_size
        fewest_rows = width * input_height / input_width / MOST_STRETCH
        top = min((highest - _ABOVE_HORIZON) * height, bottom - fewest_rows)
        return Box(0, max(int(top), 0), width, bottom)


def people_in(model: BoxModel, view: View) -> list[Pedestrian]:
    """With the detector's own scores and nothing of ours, in the pixels that the camera gave."""
    [evidence] = BoxSource(model).observe([view])
    if not (objects := evidence.objects):
        raise MetaTokenError(f"{evidence.source}: {evidence.fault}")
    found = zip(objects.boxes.tolist(), objects.chances[PERSON].tolist(), strict=True)
    return [Pedestrian(view.as_recorded(Box(*box)), p) for box, p in found if p >= _LEAST_LISTED]
