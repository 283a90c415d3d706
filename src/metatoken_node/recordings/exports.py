"""Where labelling tools put their COCO files, and the images that those name."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from metatoken_node.errors import MetaTokenError
from metatoken_node.system.files import child_named, visible_children

LABEL_FILES = ("labels.json", "instances.json", "annotations.json", "_annotations.coco.json")
LABEL_STUDIO_FILE = "result.json"
_IMAGE_FOLDERS = ("", "images", "frames", "images/default", "data")
_END_BYTES = 1 << 16


def label_files(folder: Path) -> list[Path]:
    """Beside the images, or in `annotations/` as CVAT exports them."""
    found = [
        path
        for path in visible_children(folder)
        if path.name.lower() in LABEL_FILES
        or (path.name.lower() == LABEL_STUDIO_FILE and is_coco(path))
    ]
    if (annotations := child_named(folder, "annotations")) and annotations.is_dir():
        found += [
            path
            for path in visible_children(annotations)
            if re.fullmatch(r"instances.*\.json", path.name, re.IGNORECASE)
        ]
    return found


def find_labels(folder: Path) -> Path | None:
    if len(found := label_files(folder)) > 1:
        raise MetaTokenError(
            f"{folder}: has labels in both {found[0].name} and {found[1].name}; name one of them"
        )
    return found[0] if found else None


def is_coco(path: Path) -> bool:
    """By its two ends, for a name that other files have too."""
    with path.open("rb") as file:
        start = file.read(_END_BYTES)
        file.seek(max(path.stat().st_size - _END_BYTES, 0))
        ends = (start + file.read()).replace(b"\0", b"")
    return any(key in ends for key in (b'"file_name"', b'"category_id"', b'"categories"'))


def folder_of_labels(path: Path) -> Path:
    parent = path.absolute().parent
    return parent.parent if parent.name.lower() == "annotations" else parent


class ImageFinder:
    """A name may be a path on the tool's own server, or lack the folder of its subset."""

    def __init__(self, folder: Path, labels: Path) -> None:
        self._folder, self._labels = folder, labels

    def find(self, name: str) -> Path:
        """Where it would be, if it is nowhere."""
        subset = self._labels.stem.partition("_")[2]
        usual = [
            self._folder / each / name for each in (*_IMAGE_FOLDERS, subset, f"images/{subset}")
        ]
        if found := next((path for path in usual if os.path.exists(path)), None):  # noqa: PTH110  A name may be too long.
            return found
        parts, best = PurePosixPath(unquote(name).lower()).parts, list[Path]()
        alike = self._by_name.get(parts[-1], []) if parts else []
        for start in range(len(parts)):
            ending = "/".join(("", *parts[start:]))
            best = best or [each for each in alike if f"/{each}".lower().endswith(ending)]
        if len(best) > 1:
            raise MetaTokenError(f"{self._labels}: {name} could be {best[0]} or {best[1]}")
        return best[0] if best else usual[0]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for folder, folders, names in os.walk(self._folder):
            folders[:] = sorted(each for each in folders if not each.startswith("."))
            for name in names:
                found[name.lower()].append(Path(folder, name))
        return found
