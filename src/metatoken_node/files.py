"""The user's cache, and files that appear whole or not at all."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from natsort import natsorted, ns
from platformdirs import user_cache_path


def cache_folder() -> Path:
    return user_cache_path("metatoken")


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` once the block has ended without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())  # A vehicle's power can go at any time.
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def built_once(path: Path, write: Callable[[Path], object]) -> Path:
    """Return `path`, calling `write` first if it is missing. Other processes wait their turn."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")):
            if not path.exists():
                with replacing(path) as partial:
                    write(partial)
    return path


def visible_children(folder: Path) -> list[Path]:
    """In natural order. Names that start with a dot are hidden, such as macOS's ._ files."""
    children = (child for child in folder.iterdir() if not child.name.startswith("."))
    return natsorted(children, key=lambda child: child.name, alg=ns.IGNORECASE)


def child_named(folder: Path, *names: str) -> Path | None:
    """The first entry of `folder` that has one of these lower-case names, in any letter case."""
    children = {child.name.lower(): child for child in folder.iterdir()}
    return next((children[name] for name in names if name in children), None)
