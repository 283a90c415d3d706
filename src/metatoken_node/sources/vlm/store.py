"""The two forms that a language model comes in, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from metatoken_node.camera.mosaic import LAYOUTS, TILES, Layout
from metatoken_node.config import ModelConfig, Precision
from metatoken_node.errors import MetaTokenError
from metatoken_node.runtime.session import Session
from metatoken_node.runtime.store import WEIGHTS, Store, files_in
from metatoken_node.sources.vlm.checkpoint import Checkpoint
from metatoken_node.sources.vlm.encoder import Encoder, OnnxEncoder
from metatoken_node.sources.vlm.gguf_export import write_decoder, write_projector
from metatoken_node.sources.vlm.gguf_files import ProjectorFile, token_embeddings
from metatoken_node.sources.vlm.llava_mending import write_mended
from metatoken_node.sources.vlm.presets import Preset, load_preset
from metatoken_node.sources.vlm.projector import Projector
from metatoken_node.sources.vlm.weights import Weights
from metatoken_node.types import Floats


def model_store(config: ModelConfig) -> "ModelStore":
    preset = load_preset(config)
    if not (preset.sha256 or config.gguf):
        raise MetaTokenError("the preset lists no files; set model.gguf and model.projector")
    return (PairStore if config.gguf or preset.pair else CheckpointStore)(preset, config)


class ModelStore(Store, ABC):
    layout: Layout
    weights_sha256: str
    patch_layers: tuple[int, ...]
    merges: dict[int, int]

    def __init__(self, preset: Preset, config: ModelConfig, own: Mapping[str, Path]) -> None:
        own = own or files_in(config.folder, preset, "model")
        super().__init__(preset, own, config.prepared_only, "model")
        self.preset, self._config = preset, config

    @abstractmethod
    def decoder(self) -> Path: ...

    @abstractmethod
    def projector(self) -> Path:
        """The vision encoder as llama.cpp's own `mtmd` runs it."""

    @abstractmethod
    def open_encoder(self, weights: Weights, tiles: int) -> Encoder:
        """`tiles` is how many to take in one pass, where the encoder can."""

    @abstractmethod
    def _token_embeddings(self) -> Floats: ...

    def embeddings(self) -> Path:
        """The GGUF file holds these too, but reading it from Python adds seconds to every start."""

        def write(path: Path) -> None:
            rows = self._token_embeddings()
            with path.open("wb") as file:
                np.save(file, rows.astype(np.float16))

        return self.built("token-embeddings.npy", write)


class CheckpointStore(ModelStore):
    """Safetensors as their makers publish them, which we convert."""

    def __init__(self, preset: Preset, config: ModelConfig) -> None:
        super().__init__(preset, config, {})
        self.layout, self.weights_sha256 = LAYOUTS[config.layout], self.checksums[WEIGHTS]
        self.patch_layers = preset.patch_layers
        self.merges = preset.merges if config.merge_patches else {}

    def decoder(self) -> Path:
        return self.built("decoder-q8_0.gguf", lambda path: write_decoder(self.checkpoint(), path))

    def projector(self) -> Path:
        return self.built(
            "projector-f16.gguf", lambda path: write_projector(self.checkpoint(), path)
        )

    def encoder(self, precision: Precision, tiles: int = 1) -> Path:
        # int8's scales span the batch, so one camera's picture would colour another's.
        tiles = 1 if precision == "int8" else tiles
        layers, merges = self.patch_layers, self.merges

        def write(path: Path) -> None:
            from metatoken_node.sources.vlm.onnx_export import write_encoder  # Slow to import.

            write_encoder(self.checkpoint(), path, precision, layers, merges, tiles)

        parts = [*map(str, layers), *(f"{rows}at{layer}" for layer, rows in merges.items())]
        return self.built(f"encoder-{tiles}x{precision}-{'-'.join(parts)}.onnx", write)

    def open_encoder(self, weights: Weights, tiles: int) -> Encoder:
        graph_for = partial(self.encoder, tiles=tiles)
        return OnnxEncoder(Session("Encoder", graph_for, self, self._config))

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.source)

    def _token_embeddings(self) -> Floats:
        return self.checkpoint().token_embeddings()


class PairStore(ModelStore):
    """A GGUF file and its projector. They take one image a region, and give no patches."""

    def __init__(self, preset: Preset, config: ModelConfig) -> None:
        self._names = preset.pair or ("gguf", "projector")
        given = zip(self._names, (config.gguf, config.projector), strict=True)
        super().__init__(preset, config, {name: path for name, path in given if path})
        self.layout, self.patch_layers, self.merges = TILES, (), {}
        self.weights_sha256 = "+".join(self.checksums[name] for name in self._names)

    def decoder(self) -> Path:
        return self._linked(self._names[0])

    def projector(self) -> Path:
        source = self._linked(self._names[1])
        if not ProjectorFile.read(source).is_llava:
            return source
        return self.built("projector-mended.gguf", partial(write_mended, source))

    def open_encoder(self, weights: Weights, tiles: int) -> Encoder:
        return Projector(self.projector(), weights.handle, self._config)

    def _token_embeddings(self) -> Floats:
        return token_embeddings(self.decoder())

    def _linked(self, name: str) -> Path:
        def link(path: Path) -> None:
            path.unlink(missing_ok=True)
            path.symlink_to(self.original(name).resolve())

        return self._own.get(name) or self.built(name, link)
