"""A published model's files, and what is converted from them into the user's cache."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import Field
from safetensors import SafetensorError, safe_open

from metatoken_node.errors import MetaTokenError
from metatoken_node.runtime.downloads import download
from metatoken_node.system.documents import Document, read_yaml
from metatoken_node.system.files import built_once, cache_folder, is_intact, sha256
from metatoken_node.types import Floats

WEIGHTS = "model.safetensors"
# Raise this when an exporter's output changes, so that no cached file outlives its code.
_EXPORTER_VERSION = 3
_log = logging.getLogger(__name__)


class Published(Document):
    """How every preset starts."""

    hub_id: str = ""
    revision: str = ""
    sha256: dict[str, str] = Field({})


Preset = TypeVar("Preset", bound=Published)


def read_preset(schema: type[Preset], shipped: Path, name: str, section: str) -> Preset:
    paths = {path.stem: path for path in sorted(shipped.glob("*.yaml"))}
    if name not in paths:
        raise MetaTokenError(
            f"{section}.preset: no preset named {name!r}; choose {', '.join(paths)}"
        )
    return read_yaml(schema, paths[name])


def files_in(folder: Path | None, preset: Published, section: str) -> dict[str, Path]:
    """The preset's files in a folder of the user's, if they have named one."""
    files = {name: folder / name for name in preset.sha256} if folder else {}
    if missing := [name for name, path in files.items() if not path.is_file()]:
        raise MetaTokenError(f"{section}.folder: {folder} has no {', '.join(missing)}")
    return files


def read_tensor(path: Path, name: str) -> Floats:
    import ml_dtypes  # noqa: F401  Slow to import, and teaches NumPy bfloat16.

    try:
        # Opened for each tensor, so that the mapped file does not pile up in resident memory.
        with safe_open(path, "np") as weights:
            return np.asarray(weights.get_tensor(name), np.float32)
    except SafetensorError as error:
        raise MetaTokenError(f"{path}: {error}") from None


class Store:
    """Once the converted files exist, it needs no network."""

    def __init__(
        self, preset: Published, own: Mapping[str, Path], prepared_only: bool, section: str
    ) -> None:
        """`own` are the user's files in place of the hub's. `section` is the config's."""
        self._published, self._own, self._section = preset, own, section
        self._prepared_only, self._intact = prepared_only, set[Path]()
        self.checksums = {name: sha256(path) for name, path in own.items()} or preset.sha256
        source = hashlib.sha256(repr(sorted(self.checksums.items())).encode()).hexdigest()[:16]
        self.folder = cache_folder() / "models" / f"{source}-v{_EXPORTER_VERSION}"

    @cached_property
    def source(self) -> Path:
        """The folder that holds the unconverted model."""
        paths = [self.original(name) for name in self.checksums]
        return paths[0].parent

    def original(self, name: str) -> Path:
        if name in self._own:
            return self._own[name]
        preset = self._published
        return download(preset.hub_id, preset.revision, name, preset.sha256[name], self._section)

    def built(self, name: str, write: Callable[[Path], None]) -> Path:
        path = self.folder / name
        if path not in self._intact and not is_intact(path):
            self.require_leave_to_build(path)
            why = "it fails its check" if path.exists() else "first use only"
            _log.info("Preparing %s in %s (%s)", name, self.folder, why)
            built_once(path, write)
        self._intact.add(path)
        return path

    def require_leave_to_build(self, path: Path) -> None:
        if self._prepared_only:
            state = "fails its check" if path.is_file() else "is missing"
            raise MetaTokenError(f"{path} {state}; run `metatoken prepare` on this board")
