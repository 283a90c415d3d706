"""Converted models in the user's cache, downloaded and built on first use."""

import hashlib
import logging
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from metatoken_node.config import ModelConfig, Precision
from metatoken_node.errors import MetaTokenError
from metatoken_node.files import built_once, cache_folder, is_intact, sha256
from metatoken_node.vlm.checkpoint import Checkpoint
from metatoken_node.vlm.downloads import download
from metatoken_node.vlm.gguf_export import write_decoder, write_projector
from metatoken_node.vlm.gguf_files import ProjectorFile, token_embeddings
from metatoken_node.vlm.llava_mending import write_mended
from metatoken_node.vlm.presets import load_preset

# Raise this when an exporter's output changes, so that no cached file outlives its code.
_EXPORTER_VERSION = 2

_log = logging.getLogger(__name__)


class ModelStore:
    """Finds the files for one configured model. Once they exist, it needs no network."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self.preset = preset = load_preset(config)
        self.is_pair = bool(config.gguf or preset.pair)
        """Whether the model comes as a GGUF file and a projector, which give no patches."""
        self.patch_layers = () if self.is_pair else preset.patch_layers
        self.merges = preset.merges if config.merge_patches and not self.is_pair else {}
        self._own: dict[str, Path] = {}
        self._intact: set[Path] = set()
        self._pair = preset.pair or ("gguf", "projector")
        if config.gguf and config.projector:
            self._own = dict(zip(self._pair, (config.gguf, config.projector), strict=True))
        elif not preset.sha256:
            raise MetaTokenError("the preset lists no files; set model.gguf and model.projector")
        elif config.folder:
            self._own = {name: config.folder / name for name in preset.sha256}
            if missing := [name for name, path in self._own.items() if not path.is_file()]:
                raise MetaTokenError(f"model.folder: {config.folder} has no {', '.join(missing)}")
        checksums = {name: sha256(path) for name, path in self._own.items()} or preset.sha256
        weights = self._pair if self.is_pair else ("model.safetensors",)
        self.weights_sha256 = "+".join(checksums[name] for name in weights)
        source = hashlib.sha256(repr(sorted(checksums.items())).encode()).hexdigest()[:16]
        self.folder = cache_folder() / "models" / f"{source}-v{_EXPORTER_VERSION}"

    def decoder(self) -> Path:
        if self.is_pair:
            return self._published(self._pair[0])
        return self._built(
            "decoder-q8_0.gguf", lambda path: write_decoder(self._checkpoint(), path)
        )

    def projector(self) -> Path:
        if self.is_pair:
            source = self._published(self._pair[1])
            if not ProjectorFile.read(source).is_llava:
                return source
            return self._built("projector-mended.gguf", partial(write_mended, source))
        return self._built(
            "projector-f16.gguf", lambda path: write_projector(self._checkpoint(), path)
        )

    def embeddings(self) -> Path:
        """The GGUF file holds these too, but reading it from Python adds seconds to every start."""

        def write(path: Path) -> None:
            if self.is_pair:
                rows = token_embeddings(self.decoder())
            else:
                rows = self._checkpoint().token_embeddings()
            with path.open("wb") as file:
                np.save(file, rows.astype(np.float16))

        return self._built("token-embeddings.npy", write)

    def encoder(self, precision: Precision, tiles: int = 1) -> Path:
        layers, merges = self.patch_layers, self.merges

        def write(path: Path) -> None:
            from metatoken_node.vlm.onnx_export import write_encoder  # Slow to import.

            write_encoder(self._checkpoint(), path, precision, layers, merges, tiles)

        parts = [*map(str, layers), *(f"{rows}at{layer}" for layer, rows in merges.items())]
        return self._built(f"encoder-{tiles}x{precision}-{'-'.join(parts)}.onnx", write)

    def require_leave_to_build(self, path: Path) -> None:
        if self._config.prepared_only:
            state = "fails its check" if path.is_file() else "is missing"
            raise MetaTokenError(f"{path} {state}; run `metatoken prepare` on this board")

    @cached_property
    def source(self) -> Path:
        """The folder that holds the unconverted model."""
        if self._config.folder:
            return self._config.folder
        paths = [self._download(name) for name in self.preset.sha256]
        return paths[0].parent

    def _published(self, name: str) -> Path:
        def link(path: Path) -> None:
            path.unlink(missing_ok=True)
            path.symlink_to(self._download(name).resolve())

        return self._own.get(name) or self._built(name, link)

    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self.source)

    def _built(self, name: str, write: Callable[[Path], None]) -> Path:
        path = self.folder / name
        if path not in self._intact and not is_intact(path):
            self.require_leave_to_build(path)
            why = "it fails its check" if path.exists() else "first use only"
            _log.info("Preparing %s in %s (%s)", name, self.folder, why)
            built_once(path, write)
        self._intact.add(path)
        return path

    def _download(self, name: str) -> Path:
        preset = self.preset
        return download(preset.hub_id, preset.revision, name, preset.sha256[name])
