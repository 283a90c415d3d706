"""The models' outputs kept on disk, so that fitting or evaluating again does not run them."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from metatoken_node.camera.mosaic import TOKEN_PX, Layout
from metatoken_node.scoring.network import Network
from metatoken_node.sources.boxes.model import MOST_STRETCH, BoxModel, Detected
from metatoken_node.sources.models import Models
from metatoken_node.sources.vlm.decoder import Prediction
from metatoken_node.sources.vlm.model import ModelOutput, Request, VisionLanguageModel
from metatoken_node.system.files import built_once, cache_folder
from metatoken_node.types import Floats, Pixels

_FORMAT = 2


def cached_output(
    model: VisionLanguageModel,
    job: object,
    image: Pixels,
    run: Callable[[], Mapping[str, Any]],
    detail: str = "",
) -> Path:
    """The `.npz` file of what `run` gives, for this model, `job`, `image` and `detail`."""

    settings = (
        model.store.folder.name,
        model.encoder.graph.name,
        model.prefix_tokens,
        model.suffix_tokens,
        model.config.attention_layers,
        job,
    )
    return _cached(settings, image.tobytes() + detail.encode(), run)


def _cached(
    settings: tuple[object, ...], given: bytes, run: Callable[[], Mapping[str, Any]]
) -> Path:
    def write(path: Path) -> None:
        arrays = run()
        with path.open("wb") as file:
            np.savez(file, **arrays)

    folder = cache_folder() / "outputs" / _digest(repr((_FORMAT, *settings)).encode())
    return built_once(folder / f"{_digest(given)}.npz", write)


class CachedModel(VisionLanguageModel):
    """Takes about 4 MB for each distinct tile."""

    def path(self, mosaic: Pixels, layout: Layout | None = None) -> Path:
        """The file that holds this mosaic's outputs, after running the model if need be."""

        def run() -> dict[str, Any]:
            [output] = VisionLanguageModel.ask_all(self, [Request(mosaic)], layout)
            attention = [each.image_attention for each in output.predictions]
            return {
                "images": np.concatenate(output.images).astype(np.float16),
                "patches": output.patches.astype(np.float16),
                "logits": [each.logits for each in output.predictions],
                "image_attention": np.concatenate(attention, axis=-1),
                "image_tokens": list(map(len, output.images)),
                "hidden": [each.hidden for each in output.predictions],
            }

        windows = [slot.window(TOKEN_PX) for slot in (layout or self.layout).slots.values()]
        return cached_output(self, windows, mosaic, run)

    def ask_all(
        self, requests: Sequence[Request], layout: Layout | None = None
    ) -> list[ModelOutput]:
        """Further questions are not asked."""
        return [_load_output(self.path(each.mosaic, layout), each.head) for each in requests]


class CachedBoxModel(BoxModel):
    def detect(self, image: Pixels) -> Detected:
        def run() -> dict[str, Any]:
            found = BoxModel.detect(self, image)
            return found._asdict() | {"cells": found.cells.astype(np.float16)}

        settings = self.store.folder.name, self.session.graph.name, MOST_STRETCH
        with np.load(_cached(settings, repr(image.shape).encode() + image.tobytes(), run)) as saved:
            return Detected(*(saved[name].astype(np.float32) for name in Detected._fields))


class CachedModels(Models):
    VLM, BOXES = CachedModel, CachedBoxModel
    vlm: CachedModel


def _load_output(path: Path, head: Network | None) -> ModelOutput:
    with np.load(path) as saved:
        attention = np.split(saved["image_attention"], _ends(saved), axis=-1)
        predictions = list(map(Prediction, saved["logits"], attention, saved["hidden"]))
        images = np.split(saved["images"].astype(np.float32), _ends(saved))
    patches = load_patches(path)
    return ModelOutput(predictions, head(patches) if head else patches, images)


def load_patches(path: Path) -> Floats:
    with np.load(path) as saved:
        return np.asarray(saved["patches"], np.float32)


def _ends(saved: NpzFile) -> list[int]:
    return list(np.cumsum(saved["image_tokens"])[:-1])


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
