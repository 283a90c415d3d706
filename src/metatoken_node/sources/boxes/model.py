"""The detector itself: a picture in, boxes of every road class out."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from metatoken_node.camera.mosaic import resized
from metatoken_node.config import Config, Precision
from metatoken_node.runtime.session import Session
from metatoken_node.runtime.store import WEIGHTS, Store, files_in
from metatoken_node.scoring.archive import BoxBinding
from metatoken_node.sources.boxes.presets import STRIDE_PX, load_box_preset
from metatoken_node.types import Floats, Pixels

MOST_STRETCH = 1.2
"""How much taller or wider than they are the detector may be shown people."""
_GREY = 114
_MASKED = 1e-30
_TEMPERATURE = 10_000


class Detected(NamedTuple):
    edges: Floats
    """(queries, 4), in the image's pixels."""
    chances: Floats
    """(queries, the preset's classes)"""
    cells: Floats
    """(rows, columns, features), over the whole image."""


class BoxModel:
    def __init__(self, config: Config) -> None:
        self.preset = preset = load_box_preset(config.boxes)
        own = files_in(config.boxes.folder, preset, "boxes")
        self.store = Store(preset, own, config.model.prepared_only, "boxes")
        self.session = Session("Boxes", self._graph, self.store, config.model)

    def binding(self) -> BoxBinding:
        """What a bundle must have been fitted for."""
        weights = self.store.checksums[WEIGHTS]
        return BoxBinding(box_weights_sha256=weights, box_input_size=self.preset.input_size)

    def detect(self, image: Pixels) -> Detected:
        """The input has one shape, as a GPU wants. What the image cannot fill of it is masked."""
        inputs, size = self.session.inputs, np.array(image.shape[1::-1])
        scales = np.divide(self.preset.input_size, size)
        filled = size * np.minimum(scales, MOST_STRETCH * scales.min())
        columns, rows = np.maximum(np.round(filled / STRIDE_PX), 1).astype(int).tolist()
        width_px, height_px = columns * STRIDE_PX, rows * STRIDE_PX
        inputs["pixels"][:] = _GREY
        inputs["pixels"][0, :height_px, :width_px] = resized(image, width_px, height_px)
        inputs["weights"][:] = _MASKED
        inputs["weights"][:rows, :columns] = 1
        inputs["places"][:] = 0
        inputs["places"][:rows, :columns] = _sine_positions(
            rows, columns, inputs["places"].shape[-1]
        )
        output = self.session.run()
        centres, sides = np.split(output("boxes"), 2, axis=1)
        edges = np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, 1) * np.tile(size, 2)
        cells = output("cells")[:rows, :columns].copy()
        return Detected(edges.astype(np.float32), output("chances").copy(), cells)

    def _graph(self, precision: Precision) -> Path:
        def write(path: Path) -> None:
            from metatoken_node.sources.boxes.detr import write_detr  # Slow to import.

            write_detr(self.store.source, self.preset, precision, path)

        shaping = self.preset.model_dump_json() + repr(Detected._fields)
        settings = hashlib.sha256(shaping.encode()).hexdigest()[:8]
        return self.store.built(f"detr-{precision}-{settings}.onnx", write)


@lru_cache(maxsize=8)
def _sine_positions(rows: int, columns: int, width: int) -> Floats:
    """(rows, columns, width): half for the row and half for the column, each over one turn."""
    periods = _TEMPERATURE ** (np.arange(width // 4) / (width // 4))
    places = (np.dstack(list(np.indices((rows, columns)))) + 1) / (rows, columns)
    angles = 2 * np.pi * places[..., None] / periods
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=-1)
    return waves.reshape(rows, columns, width).astype(np.float32)
