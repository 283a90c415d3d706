"""Every recording under some folders, apart from what we wrote there ourselves."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from metatoken_node.errors import MetaTokenError
from metatoken_node.outputs import names
from metatoken_node.outputs.coco import is_export
from metatoken_node.recordings.bags.records import Report
from metatoken_node.recordings.discovery import find_recordings, recordings_in


def walk(inputs: Iterable[Path], report: Report) -> list[Path]:
    found: dict[Path, None] = {}
    for path in inputs:
        if not path.exists():
            raise MetaTokenError(f"{path}: no such file or folder")
        under = _under(path.resolve(), set(), report) if path.is_dir() else find_recordings(path)
        found |= dict.fromkeys(each.resolve() for each in under)
    return list(found)


def _under(folder: Path, visited: set[Path], report: Report) -> Iterator[Path]:
    visited.add(folder.resolve())
    try:
        if (
            (folder / names.MANIFEST).exists()
            or (folder / names.CLIPS).exists()
            or is_export(folder)
        ):
            return
        recordings, folders = recordings_in(folder)
        has_results = (folder / names.DETECTIONS).exists()
    except OSError as error:
        report(f"{folder}: {error.strerror}")
        return
    ours = (folder / names.VIDEO, folder / names.BAG) if has_results else ()
    yield from (each for each in recordings if each not in ours)
    for each in folders:
        if each not in ours and each.resolve() not in visited:
            yield from _under(each, visited, report)
