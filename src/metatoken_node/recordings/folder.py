"""A folder of images, with or without labels and a description of the drive."""

import logging
import re
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from natsort import natsorted, ns

from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.camera_files import read_camera_file
from metatoken_node.recordings.coco import read_coco
from metatoken_node.recordings.exports import (
    LABEL_FILES,
    LABEL_STUDIO_FILE,
    find_labels,
    folder_of_labels,
    is_coco,
    label_files,
)
from metatoken_node.recordings.frames import Description, Frame, Recording
from metatoken_node.recordings.images import is_image, read_image
from metatoken_node.recordings.stamps import decimals_in_names, seconds_in_names, stamps_in_names
from metatoken_node.system.documents import read_yaml
from metatoken_node.system.files import child_named, visible_children

DEFAULT_FPS = 10.0
DESCRIPTION_FILE = "sequence.yaml"
CAMERA_FILE = "camera_info.yaml"
_MOST_NAMED = 10

_log = logging.getLogger(__name__)


def is_image_folder(folder: Path) -> bool:
    if _images_in(folder):
        return True
    has_subfolder = any(each.is_dir() for each in visible_children(folder))
    return has_subfolder and any(map(is_coco, label_files(folder)))


class ImageFolder(Recording):
    def __init__(
        self, given: Path, fps: float | None = None, pedestrians: Collection[str] = ()
    ) -> None:
        """`given` is the folder or its label file. `pedestrians` are categories in that."""
        super().__init__(given)
        folder = given if given.is_dir() else folder_of_labels(given)
        self.files = []
        if path := child_named(folder, DESCRIPTION_FILE, "sequence.yml"):
            self.files.append(path)
            self.description = read_yaml(Description, path)
        if path := child_named(folder, CAMERA_FILE):
            self.files.append(path)
            self.lens = read_camera_file(path)
        self.why_unlabelled = f"it has no labels; expected {' or '.join(LABEL_FILES[:2])}"
        entries = []
        if path := find_labels(folder) if given == folder else given:
            self.files.append(path)
            entries = read_coco(path, folder, pedestrians)
            names = sorted({name for entry in entries for name, _ in entry.objects})
            self.why_unlabelled = (
                f"{path.name} has no category named pedestrian or person; name one with "
                f"--pedestrian (it has boxes of {', '.join(names[:_MOST_NAMED]) or 'nothing'})"
            )
            if names and entries[0].labels is None:
                _log.warning("The labels are left out: %s", self.why_unlabelled)
        self._entries = {entry.path: entry for entry in entries if entry.path.exists()}
        if absent := sum(entry.path not in self._entries for entry in entries):
            self.damage.report(f"{folder}: {absent} of the images in the labels are not there")
        if path and not self._entries:
            self.why_unlabelled = f"none of the images in {path.name} is there"
        self.pedestrian_category = entries[0].pedestrian_category if entries else 1
        self.may_have_labels = bool(self._entries)
        is_uploaded = bool(path and path.name.lower() == LABEL_STUDIO_FILE)
        paths = _in_order([*{*_images_in(folder), *self._entries}], is_uploaded)
        if not paths:
            raise MetaTokenError(f"{folder}: holds no images")
        self.files += [*paths, *{path.parent for path in paths}]
        self._timeline = sorted(self._stamps(paths, fps).items(), key=lambda entry: entry[1])
        self.frame_count = len(self._timeline)
        numbers = {path: number for number, (path, _) in enumerate(self._timeline)}
        self.image_names = {path.stem: number for path, number in numbers.items()}
        self.image_ids = {
            str(each.record.id): numbers[each.path] for each in entries if each.path in numbers
        }

    def __iter__(self) -> Iterator[Frame]:
        for path, stamp_ns in self._timeline:
            if entry := self._entries.get(path):
                yield Frame(stamp_ns, entry.read, entry.labels, path.read_bytes)
            else:
                yield Frame(stamp_ns, partial(read_image, path), None, path.read_bytes)

    def _stamps(self, paths: list[Path], fps: float | None) -> dict[Path, int]:
        labelled = {
            path: round(entry.record.timestamp * 1e9)
            for path in paths
            if (entry := self._entries.get(path)) and entry.record.timestamp is not None
        }
        if len(labelled) == len(paths):
            return labelled
        if named := stamps_in_names(paths):
            if strays := [path.name for path in paths if path not in named]:
                self.damage.report(
                    f"{self.path}: left out {len(strays)} images that are not named by a time "
                    f"as the others are, such as {strays[0]}"
                )
            return named
        if labelled and not fps:
            raise MetaTokenError(
                f"{next(path for path in paths if path not in labelled)}: has no timestamp in the "
                "labels, though other images do; add one, or time all images with --fps"
            )
        if not (fps := fps or self.description.fps):
            if named := seconds_in_names(paths):
                return named
            _log.warning(
                "%s has no timestamps; assuming %g frames a second", self.path, DEFAULT_FPS
            )
        return {path: round(index / (fps or DEFAULT_FPS) * 1e9) for index, path in enumerate(paths)}


def _in_order(paths: list[Path], is_uploaded: bool) -> list[Path]:
    """Label Studio puts a random prefix on each file that is uploaded."""
    if numbers := decimals_in_names(paths):
        return sorted(paths, key=numbers.__getitem__)
    own = {path: path.with_name(re.sub("^[0-9a-f]{8}(-|__)(?=.)", "", path.name)) for path in paths}
    return natsorted(paths, own.get if is_uploaded else None, alg=ns.PATH | ns.IGNORECASE)


def _images_in(folder: Path) -> list[Path]:
    for place in (child_named(folder, "frames", "images"), folder):
        if place and place.is_dir() and (paths := list(filter(is_image, visible_children(place)))):
            return paths
    return []
