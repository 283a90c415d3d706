"""The zip file that every kind of bundle is kept in, and what binds it to one model."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from metatoken_node.config import ModelConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.shipped import CALIBRATION
from metatoken_node.system.documents import Document, validated
from metatoken_node.system.files import replacing

FORMAT_VERSION = 2
LARGEST_BYTES = 64 << 20
_MANIFEST, _TREES, _ARRAYS = "manifest.json", "trees/", "arrays.safetensors"

# zipfile raises RuntimeError for a member that is encrypted, or packed in a way that it lacks.
_DAMAGE = (
    BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    SafetensorError,
    LookupError,
    TypeError,
    ValueError,
)
Arrays = dict[str, NDArray[Any]]


class Binding(Document):
    """What shapes the features. Precision is absent on purpose: one bundle serves them all."""

    weights_sha256: str
    prompt: str
    template: str
    attention_layers: tuple[int, ...]
    patch_layers: tuple[int, ...]
    merges: dict[int, int]
    layout: str


class BoxBinding(Document):
    """Likewise, for the box source."""

    box_weights_sha256: str
    box_input_size: tuple[int, int]


class Contents(Document):
    """How every manifest starts."""

    COMMAND: ClassVar[str]
    """The one that fits such a bundle."""
    format_version: int = FORMAT_VERSION
    kind: str
    binding: Binding | None
    fitted_on: tuple[str, ...] = ()

    @classmethod
    def shipped(cls, config: ModelConfig, *variant: str) -> Path:
        path = CALIBRATION / f"{'-'.join([config.preset, *variant])}.bundle"
        if (own := config.gguf or config.preset_file) or not path.exists():
            raise MetaTokenError(
                f"no bundle ships for {' '.join([own.name if own else config.preset, *variant])}; "
                f"fit one with `metatoken {cls.COMMAND} --config FILE --out my.bundle`"
            )
        return path


def variant(config: ModelConfig) -> list[str]:
    """What sets these settings apart from the preset's usual ones, in a shipped bundle's name."""
    return ["tiles"] * (config.layout == "tiles") + ["unmerged"] * (not config.merge_patches)


Schema = TypeVar("Schema", bound=Contents)


def write_archive(path: Path, manifest: Contents, trees: Mapping[str, str], arrays: Arrays) -> None:
    current = manifest.model_copy(update={"format_version": FORMAT_VERSION})
    members: dict[str, str | bytes] = {
        _MANIFEST: current.model_dump_json(indent=2),
        **{f"{_TREES}{name}.txt": text for name, text in trees.items()},
        _ARRAYS: safetensors.numpy.save({name: each.copy() for name, each in arrays.items()}),
    }
    with replacing(path) as partial, ZipFile(partial, "w") as archive:
        for name, content in members.items():
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED)


@contextmanager
def read_archive(
    path: Path, schema: type[Schema]
) -> Iterator[tuple[Schema, dict[str, str], Arrays]]:
    """Refuses one that lacks a part which the block reads, or that the block finds unsound."""
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_BYTES:
                raise MetaTokenError(f"{path}: unpacks to over {LARGEST_BYTES >> 20} MB")
            manifest = _manifest(json.loads(archive.read(_MANIFEST)), schema, path)
            names = (name for name in archive.namelist() if name.startswith(_TREES))
            trees = {Path(name).stem: archive.read(name).decode() for name in names}
            arrays = safetensors.numpy.load(archive.read(_ARRAYS))
            if not all(np.isfinite(each).all() for each in arrays.values()):
                raise ValueError("an array holds a number that is not finite")
            yield manifest, trees, arrays
    except OSError as error:
        raise MetaTokenError(f"{path}: {error.strerror}") from None
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise MetaTokenError(f"{path}: not a whole calibration bundle ({cause})") from None


def _manifest(content: Any, schema: type[Schema], path: Path) -> Schema:
    if (version := content["format_version"]) not in range(1, FORMAT_VERSION + 1):
        raise MetaTokenError(
            f"{path}: has bundle format {version}; this release reads up to {FORMAT_VERSION}"
        )
    if content["kind"] != (kind := schema.model_fields["kind"].default):
        raise MetaTokenError(f"{path}: is a bundle for {content['kind']}, not for {kind}")
    return validated(schema, content, path)


def check_binding(path: Path, fitted_for: Document | None, binding: Document, command: str) -> None:
    """`command` is the one that fits such a bundle."""
    if not fitted_for:
        raise MetaTokenError(f"{path}: does not say what it was fitted for")
    differences = [
        f"{name} is {getattr(binding, name)!r}, but was {fitted!r}"
        for name, fitted in fitted_for
        if fitted != getattr(binding, name)
    ]
    if differences:
        raise MetaTokenError(
            f"{path} was fitted for other settings: {'; '.join(differences)}. "
            f"Restore them, or fit a bundle with `metatoken {command}`"
        )
