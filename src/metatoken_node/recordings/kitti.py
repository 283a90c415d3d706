"""A KITTI tracking sequence: `image_02/NNNN`, with `label_02` and `calib` beside `image_02`."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from metatoken_node.camera.labels import Label
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.camera_files import read_kitti_calibration
from metatoken_node.recordings.frames import Description, Frame, Recording
from metatoken_node.recordings.images import is_image, read_image
from metatoken_node.system.documents import read_lines
from metatoken_node.system.files import child_named, visible_children
from metatoken_node.types import Box

_INTERVAL_NS = 100_000_000
_CAMERA_HEIGHT_M = 1.65


def is_kitti_sequence(folder: Path) -> bool:
    place = folder.absolute()
    is_placed = re.fullmatch("image_0[23]/[0-9]+", f"{place.parent.name}/{place.name}".lower())
    return bool(is_placed and _numbered_images(folder))


class KittiSequence(Recording):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        place = folder.absolute()
        camera = int(place.parent.name[-1])

        def beside(kind: str) -> Path | None:
            found = child_named(place.parents[1], kind)
            return found and child_named(found, f"{place.name}.txt")

        if calibration := beside("calib"):
            self.lens = read_kitti_calibration(calibration, camera)
        self.description = Description(
            pitch_deg=0,
            height_m=_CAMERA_HEIGHT_M,
            rectified=True,
            drive=f"kitti-{place.name}",
            dataset="kitti",
        )
        self.why_unlabelled = f"there is no label_0{camera}/{place.name}.txt"
        labels = beside(f"label_0{camera}")
        self._labels = _read_labels(labels) if labels else None
        self.may_have_labels = bool(labels)
        self._images = _numbered_images(folder)
        self.frame_count = len(self._images)
        self.files += [*filter(None, (calibration, labels)), *(path for _, path in self._images)]

    def __iter__(self) -> Iterator[Frame]:
        for number, path in self._images:
            labels = None if self._labels is None else tuple(self._labels[number])
            yield Frame(number * _INTERVAL_NS, partial(read_image, path), labels, path.read_bytes)


def _numbered_images(folder: Path) -> list[tuple[int, Path]]:
    paths = filter(is_image, visible_children(folder))
    return [(int(path.stem), path) for path in paths if re.fullmatch("[0-9]{1,10}", path.stem)]


def _read_labels(path: Path) -> defaultdict[int, list[Label]]:
    labels: defaultdict[int, list[Label]] = defaultdict(list)
    for number, line in read_lines(path):
        try:
            frame, track, category, _, _, _, left, top, right, bottom, *solid = line.split()
            box = Box(*map(float, (left, top, right, bottom)))
            if not (math.isfinite(box.area) and box.width >= 0 and box.height >= 0):
                raise ValueError
            # In the tracking set, Person is someone who sits.
            category = "person_sitting" if category.lower() == "person" else category
            label = Label.named(category, box, int(track) if int(track) >= 0 else None)
            if label and len(solid) > 5 and float(solid[5]) > 0:  # A size, then x, y and z.
                label = replace(label, distance_m=math.hypot(float(solid[3]), float(solid[5])))
            labels[int(frame)] += [label] if label else []
        except ValueError:
            raise MetaTokenError(
                f"{path}: line {number} is not frame, track, type, three numbers and a box"
            ) from None
    return labels
