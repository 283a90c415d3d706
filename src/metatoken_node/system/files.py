"""The user's cache, and files that appear whole or not at all, and are checked when used."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import google_crc32c
from filelock import FileLock
from natsort import natsorted, ns
from platformdirs import user_cache_path


def cache_folder() -> Path:
    return user_cache_path("metatoken")


def as_text(name: str) -> str:
    """For JSON and messages: in a file's name, bytes that are not UTF-8 are spelt out."""
    return os.fsencode(name).decode(errors="backslashreplace")


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def checksum(path: Path) -> str:
    """CRC-32C, which finds damage as fast as the file can be read."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = google_crc32c.extend(crc, block)
    return f"{crc:08x}"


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
    """Return `path`, calling `write` first unless it is intact. Other processes wait their turn."""
    if not is_intact(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")):
            if not is_intact(path):
                with replacing(path) as partial:
                    write(partial)
                    seal(path, checksum(partial))
    return path


def seal(path: Path, crc32c: str) -> None:
    """Note what `path` holds, for `is_intact`."""
    with replacing(_seal_of(path)) as partial:
        partial.write_text(crc32c)


def is_intact(path: Path) -> bool:
    """Whether the file is there, and is still as it was when it was sealed."""
    try:
        return _seal_of(path).read_bytes() == checksum(path).encode()
    except FileNotFoundError:
        return False


def discard_unfinished() -> None:
    """For a process that must exit at once: delete the scratch files that it has open."""
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if (path := descriptor.readlink()).suffix in (".partial", ".incomplete"):
                path.unlink()


def _seal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.crc32c")


def visible_children(folder: Path) -> list[Path]:
    """In natural order. Names that start with a dot are hidden, such as macOS's ._ files."""
    children = (child for child in folder.iterdir() if not child.name.startswith("."))
    return natsorted(children, key=lambda child: child.name, alg=ns.IGNORECASE)


def child_named(folder: Path, *names: str) -> Path | None:
    """The first entry of `folder` that has one of these lower-case names, in any letter case."""
    children = {child.name.lower(): child for child in folder.iterdir()}
    return next((children[name] for name in names if name in children), None)
