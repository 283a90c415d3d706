"""Where a command writes: never over what it reads, one run at a time, and undone if it fails."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.images import is_image


@contextmanager
def claimed(targets: Sequence[Path], inputs: Iterable[Path], overwrite: bool) -> Iterator[None]:
    """Keep these files and bags for this run alone, or refuse because one is in the way.

    `inputs` are the files that the run reads, and the folders whose images are its frames.
    """
    _spare(inputs, targets)
    with ExitStack() as held:
        for target in map(_named, targets):
            held.enter_context(_made(target.parent))
            held.enter_context(locked(target))
        for target in filter(Path.exists, targets):
            is_empty = target.is_dir() and not any(target.iterdir())
            if not (overwrite or is_empty):
                raise MetaTokenError(f"{target} exists; choose another --out, or pass --overwrite")
            if target.is_dir():
                check_bag_folder(target)
        yield


def check_bag_folder(folder: Path) -> None:
    """Only what a bag of ours leaves there is ours to replace."""
    name = _named(folder).name
    ours = {"metadata.yaml", *(f"{name}.{end}" for end in ("mcap", "db3", "db3-journal"))}
    if folder.exists() and not (
        folder.is_dir() and all(child.name in ours for child in folder.iterdir())
    ):
        raise MetaTokenError(f"{folder} exists and is not a bag of ours; choose another --out")


@contextmanager
def superseding(targets: Sequence[Path]) -> Iterator[None]:
    """Set earlier results aside while the block writes new ones. An error puts them back."""
    earlier = {each: _beside(each, "earlier") for each in map(_named, targets)}
    moved = []
    try:
        for target, aside in earlier.items():
            if target.is_dir():
                check_bag_folder(target)
            if os.path.lexists(target):
                _remove(aside)
                target.rename(aside)
                moved.append(target)
        yield
    except Exception:
        for target in moved:
            _remove(target)
            earlier[target].rename(target)
        raise
    finally:
        # Only what has a successor goes, so a failure to put results back does not delete them.
        for target in filter(os.path.lexists, earlier):
            _remove(earlier[target])


def _spare(inputs: Iterable[Path], targets: Sequence[Path]) -> None:
    """Files are told apart by device and inode, which sees through links and mounts."""
    doomed: dict[tuple[int, int], Path] = {}
    for target in map(_named, targets):
        for path in filter(Path.exists, (target, _beside(target, "earlier"))):
            inside = path.iterdir() if path.is_dir() else ()
            doomed |= {_identity(each): target for each in (path, *inside) if each.exists()}
        if is_image(target) and target.parent.exists():
            doomed[_identity(target.parent)] = target
    for path in filter(Path.exists, inputs if doomed else ()):
        if in_the_way := doomed.get(_identity(path)):
            raise MetaTokenError(
                f"writing {in_the_way} would change the input {path}; choose another --out"
            )


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """A run that writes nothing leaves no folder behind."""
    new = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for each in new:
                each.rmdir()


@contextmanager
def locked(target: Path) -> Iterator[None]:
    """The kernel frees the lock of a run that is killed. `filelock` would leave its file behind."""
    path = _beside(target, "lock")
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = os.fstat(file.fileno()).st_nlink > 0
        except BlockingIOError:
            is_ours = False
        if not is_ours:
            raise MetaTokenError(f"another run is writing {target}; choose another --out")
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _named(path: Path) -> Path:
    return path if path.name not in ("", "..") else path.resolve()


def _beside(target: Path, purpose: str) -> Path:
    return target.parent / f".{target.name}.{purpose}"


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
