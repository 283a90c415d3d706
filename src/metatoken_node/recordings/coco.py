"""Images with boxes in a COCO annotation file."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveInt,
)

from metatoken_node.camera.labels import PEDESTRIANS, Label
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.exports import ImageFinder
from metatoken_node.recordings.images import read_image
from metatoken_node.system.documents import read_json
from metatoken_node.types import Box, Pixels


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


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
    iscrowd: bool | None = False
    track_id: int | str | None = Field(
        None, validation_alias=AliasChoices("track_id", AliasPath("attributes", "track_id"))
    )


class _Category(_Record):
    id: int
    name: str
    supercategory: str | None = None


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
    pedestrian_category: int = 1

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


def read_coco(path: Path, folder: Path, pedestrians: Collection[str] = ()) -> list[CocoEntry]:
    """The images are somewhere in `folder`. `pedestrians` replace the usual categories."""
    coco, finder = read_json(_CocoFile, path), ImageFinder(folder, path)
    names = {category.id: _plain(category.name) for category in coco.categories}
    if pedestrians and set(pedestrians).isdisjoint(names.values()):
        known = ", ".join(names.values())
        raise MetaTokenError(
            f"{path}: has no category {' or '.join(pedestrians)}; it has {known:.200}"
        )
    walking = set(pedestrians) or _pedestrian_names(coco)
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
        name = names[each.category_id]
        # A person who is not among the named categories is neither required nor a false alarm.
        meaning = "pedestrian" if name in walking else "ignore" if name in PEDESTRIANS else name
        if label := Label.named(meaning, box, each.track_id):
            labels[str(each.image_id)].append(Label(box, False) if each.iscrowd else label)
    category = max((key for key, name in names.items() if name in walking), default=1)
    return [
        CocoEntry(
            finder.find(image.file_name),
            image,
            tuple(labels[str(image.id)]) if walking else None,
            tuple(objects[str(image.id)]),
            category,
        )
        for image in coco.images
    ]


def _pedestrian_names(coco: _CocoFile) -> set[str]:
    """Roboflow adds a parent with no boxes, named after the project: its only child is meant."""
    used, children = {each.category_id for each in coco.annotations}, defaultdict(set)
    for each in coco.categories:
        children[_plain(each.supercategory or "")].add(_plain(each.name))
    own = {
        name
        for each in coco.categories
        if (name := _plain(each.name)) in PEDESTRIANS
        and (each.id in used or name in children[name] or not children[name])
    }
    only = (each for name, each in children.items() if name in PEDESTRIANS and len(each) == 1)
    return own or {name for each in only for name in each}


def _plain(name: str) -> str:
    return name.strip().lower()
