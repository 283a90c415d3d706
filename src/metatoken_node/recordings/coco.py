"""Images with boxes in a COCO annotation file."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt

from metatoken_node.camera.labels import PEDESTRIANS, Label
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.images import read_image
from metatoken_node.system.documents import read_json
from metatoken_node.system.files import child_named, visible_children
from metatoken_node.types import Box, Pixels

LABEL_FILES = ("labels.json", "instances.json", "annotations.json", "_annotations.coco.json")
_IMAGE_FOLDERS = ("", "images", "frames", "images/default", "data")


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class CocoImage(_Record):
    id: int | str
    file_name: Annotated[str, AfterValidator(lambda name: name.replace("\\", "/"))]
    width: PositiveInt
    height: PositiveInt
    timestamp: Annotated[float, Field(ge=0, lt=2**31)] | None = None
    """Seconds; our addition to the format."""


class _Annotation(_Record):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, NonNegativeFloat, NonNegativeFloat]
    iscrowd: bool = False
    track_id: int | str | None = None


class _Category(_Record):
    id: int
    name: str


class _CocoFile(_Record):
    images: list[CocoImage]
    annotations: list[_Annotation] = []
    categories: list[_Category] = []


@dataclass(frozen=True)
class CocoEntry:
    path: Path
    record: CocoImage
    labels: tuple[Label, ...] | None
    """None if the file has no category for pedestrians."""
    objects: tuple[tuple[str, Box], ...]
    """Every box, with its category's name."""

    def is_held_out(self, divisor: int) -> bool:
        return str(self.record.id).isdecimal() and int(self.record.id) % divisor == 0

    def read(self) -> Pixels:
        image = read_image(self.path)
        if image.shape[:2] != (self.record.height, self.record.width):
            raise MetaTokenError(
                f"{self.path}: is {image.shape[1]}x{image.shape[0]}, "
                f"but was labelled at {self.record.width}x{self.record.height}"
            )
        return image


def find_labels(folder: Path) -> Path | None:
    """The label file beside the images, or in `annotations/` as CVAT exports it."""
    found = [path for path in visible_children(folder) if path.name.lower() in LABEL_FILES]
    if (annotations := child_named(folder, "annotations")) and annotations.is_dir():
        found += [
            path
            for path in visible_children(annotations)
            if path.name.lower().startswith("instances")
        ]
    if len(found) > 1:
        raise MetaTokenError(f"{folder}: has labels in both {found[0].name} and {found[1].name}")
    return found[0] if found else None


def read_coco(path: Path, folder: Path) -> list[CocoEntry]:
    """`folder` holds the images, or a usual subfolder of them."""
    coco = read_json(_CocoFile, path)
    names = {category.id: category.name.strip().lower() for category in coco.categories}
    image_ids = {str(image.id) for image in coco.images}
    if len(image_ids) < len(coco.images):
        raise MetaTokenError(f"{path}: two images have the same id")
    labels, objects = defaultdict(list), defaultdict(list)
    for index, each in enumerate(coco.annotations):
        if each.category_id not in names or str(each.image_id) not in image_ids:
            raise MetaTokenError(f"{path}: annotations.{index} has an unknown image or category")
        left, top, width, height = each.bbox
        box = Box(left, top, left + width, top + height)
        objects[str(each.image_id)].append((names[each.category_id], box))
        if label := Label.named(names[each.category_id], box, each.track_id):
            labels[str(each.image_id)].append(Label(box, False) if each.iscrowd else label)
    has_pedestrians = not PEDESTRIANS.isdisjoint(names.values())
    return [
        CocoEntry(
            _image_path(folder, image.file_name),
            image,
            tuple(labels[str(image.id)]) if has_pedestrians else None,
            tuple(objects[str(image.id)]),
        )
        for image in coco.images
    ]


def _image_path(folder: Path, name: str) -> Path:
    paths = [folder / parent / name for parent in _IMAGE_FOLDERS]
    return next((path for path in paths if path.exists()), paths[0])
