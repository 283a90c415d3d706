"""The conventional detector as a source."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from metatoken_node.camera.regions import USUAL_HORIZONS
from metatoken_node.camera.view import View
from metatoken_node.camera.visibility import Grid
from metatoken_node.errors import MetaTokenError
from metatoken_node.sources.boxes.model import MOST_STRETCH, BoxModel, Detected
from metatoken_node.sources.evidence import Evidence, Hardware, Objects
from metatoken_node.sources.sight import shipped_sight
from metatoken_node.types import PERSON, Box, Floats, Pedestrian, SourceName

# Of the frame's height. It is more than the far band's, so that near pedestrians keep their heads.
_ABOVE_HORIZON = 0.25
_LEAST_CHANCE, _LEAST_LISTED = 0.005, 0.05


class BoxSource:
    name: SourceName = "boxes"

    def __init__(self, model: BoxModel) -> None:
        self._model, sight = model, shipped_sight()
        self._sight = sight if sight.manifest.box_binding == model.binding() else None
        self.hardware = Hardware(model.session.provider, model.session.precision)

    def observe(self, views: Sequence[View]) -> list[Evidence]:
        return list(map(self._evidence, views))

    def _evidence(self, view: View) -> Evidence:
        window, (edges, chances, cells) = looked_at(self._model, view)
        if not all(np.isfinite(each).all() for each in (edges, chances, cells)):
            return Evidence.on(view, self.name, "its output is not finite")
        kept = chances.max(axis=1) >= _LEAST_CHANCE
        by_class = dict(zip(self._model.preset.classes, chances[kept].T.astype(float), strict=True))
        objects = Objects(window, edges[kept] + np.tile(window[:2], 2).astype(float), by_class)
        places = self._sight.hiding_places(view, cells) if self._sight else None
        return replace(Evidence.on(view, self.name), objects=objects, hiding_places=places)


def looked_at(model: BoxModel, view: View) -> tuple[Box, Detected]:
    """The part that the detector is shown, and what it finds there, with cells on the view's grid.

    That part is the watched rows, and as many above as fill the input without much stretching.
    """
    (width, height), bottom = view.crop.size, view.crop.quadrants[-1].box.bottom
    highest, _ = view.framing.horizon_rows or USUAL_HORIZONS
    input_width, input_height = model.preset.input_size
    fewest_rows = width * input_height / input_width / MOST_STRETCH
    top = min((highest - _ABOVE_HORIZON) * height, bottom - fewest_rows)
    window = Box(0, max(int(top), 0), width, bottom)
    found = model.detect(view.image[window.window()])
    return window, found._replace(cells=_on_grid(found.cells, window, view.grid))


def people_in(model: BoxModel, view: View) -> list[Pedestrian]:
    """With the detector's own scores and nothing of ours, in the pixels that the camera gave."""
    [evidence] = BoxSource(model).observe([view])
    if not (objects := evidence.objects):
        raise MetaTokenError(f"{evidence.source}: {evidence.fault}")
    found = zip(objects.boxes.tolist(), objects.chances[PERSON].tolist(), strict=True)
    return [Pedestrian(view.as_recorded(Box(*box)), p) for box, p in found if p >= _LEAST_LISTED]


def _on_grid(cells: Floats, window: Box, grid: Grid) -> Floats:
    """From the detector's cells, which fill `window`, to the grid's."""
    spans = window[1::2], window[::2]
    for axis, (edges, span) in enumerate(zip(grid.edges, spans, strict=True)):
        count = cells.shape[axis]
        places = np.interp((edges[:-1] + edges[1:]) / 2, span, (-0.5, count - 0.5))
        places = places.clip(0, count - 1).round(3)
        lower, share = np.divmod(places, 1)
        below = cells.take(lower.astype(int), axis)
        if share.any():
            above = cells.take(np.ceil(places).astype(int), axis)
            below += np.expand_dims(share, (1 - axis, 2)).astype(np.float32) * (above - below)
        cells = below
    return cells
