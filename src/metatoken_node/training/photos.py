"""Labelled photos, with all that they are known to show."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from tqdm import tqdm

from metatoken_node.errors import CorruptImageError, MetaTokenError
from metatoken_node.recordings.coco import CocoEntry, read_coco
from metatoken_node.recordings.exports import find_labels
from metatoken_node.system.documents import read_json
from metatoken_node.system.files import as_text, child_named
from metatoken_node.types import Pixels

_log = logging.getLogger(__name__)


class _HumanCaption(BaseModel):
    image_id: int | str
    caption: str


class _CaptionFile(BaseModel):
    annotations: list[_HumanCaption]


def read_photos(
    folder: Path, hold_out: int | None = None, side: Literal["fitted", "held"] = "fitted"
) -> list[CocoEntry]:
    """With `hold_out`, the photos whose id is divisible by it are held, and the rest fitted."""
    if not (path := find_labels(folder)):
        raise MetaTokenError(f"{folder}: has no COCO labels, such as instances.json")
    photos = read_coco(path, folder)
    if hold_out:
        photos = [each for each in photos if each.is_held_out(hold_out) == (side == "held")]
    if not photos:
        raise MetaTokenError(f"{path}: lists no images{' to use' if hold_out else ''}")
    return photos


def human_captions(folder: Path) -> dict[str, list[str]]:
    """By image id, from the `captions.json` beside the labels, if there is one."""
    path, captions = child_named(folder, "captions.json"), defaultdict(list)
    for each in read_json(_CaptionFile, path).annotations if path else ():
        captions[str(each.image_id)].append(each.caption)
    return captions


def categories_of(photos: Iterable[CocoEntry]) -> list[str]:
    return sorted({name for photo in photos for name, _ in photo.objects})


def readable(photos: Sequence[CocoEntry], title: str) -> Iterator[tuple[CocoEntry, Pixels]]:
    for photo in tqdm(photos, title, unit="photo", disable=None):
        try:
            yield photo, photo.read()
        except CorruptImageError as error:
            _log.warning("Left out: %s", error)


def photo_files(folder: Path, photos: Iterable[CocoEntry]) -> Iterator[Path]:
    """All that fitting or evaluating on these photos may read."""
    pope = child_named(folder, "pope")
    yield from filter(None, (find_labels(folder), child_named(folder, "captions.json")))
    yield from pope.iterdir() if pope and pope.is_dir() else ()
    yield from (each.path for each in photos)


def title_of(folder: Path, count: int) -> str:
    return f"{as_text(folder.resolve().name)} ({count} photos)"
