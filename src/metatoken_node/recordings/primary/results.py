"""The primary's boxes in a file: COCO's list of results, or a whole COCO dataset."""

import math
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import BaseModel, FiniteFloat, model_validator

from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.primary import primary_boxes
from metatoken_node.recordings.frames import Recording
from metatoken_node.recordings.primary.answers import Answers
from metatoken_node.system.documents import read_json

_FRAMES_TO_SHOW_A_STRIDE = 6


class _Result(BaseModel):
    image_id: int | str
    category_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    score: FiniteFloat = 1
    file_name: str | None = None


class _Image(BaseModel):
    id: int | str
    file_name: str | None = None


class _Category(BaseModel):
    id: int | str
    name: str


class _Results(BaseModel):
    annotations: list[_Result]
    images: list[_Image] = []
    categories: list[_Category] = []

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, content: Any) -> Any:
        return {"annotations": content} if isinstance(content, list) else content


def read_results(recording: Recording, path: Path) -> Answers:
    results = read_json(_Results, path)
    files = {str(each.image_id): each.file_name for each in results.annotations}
    files |= {str(each.id): each.file_name for each in results.images}
    count = recording.frame_count if recording.image_names else sum(1 for _ in recording)
    numbers = _frame_numbers(files, recording, count or 0, path)
    names = {str(each.id): each.name for each in results.categories}
    rows = defaultdict(list)
    for each in results.annotations:
        (left, top, width, height), category = each.bbox, str(each.category_id)
        box = left, top, left + width, top + height
        rows[numbers[str(each.image_id)]].append((names.get(category, category), box, each.score))
    answered = numbers.values() if results.images else _frames_run(rows, count or 0)
    notices: tuple[str, ...] = ()
    if isinstance(answered, range) and answered.step > 1:
        notices = (f"{path.name} has one frame in {answered.step}, so the others count as gaps",)
    boxes = {number: primary_boxes(rows[number]) for number in answered}
    return Answers(path.name, boxes, {}, notices, (path,))


def _frames_run(with_boxes: Collection[int], count: int) -> range:
    """A list of results cannot tell an empty frame from a skipped one, except by a pattern."""
    if len(with_boxes) < _FRAMES_TO_SHOW_A_STRIDE:
        return range(count)
    first = min(with_boxes)
    stride = math.gcd(*(number - first for number in with_boxes))
    return range(first % stride, count, stride)


def _frame_numbers(
    files: dict[str, str | None], recording: Recording, count: int, path: Path
) -> dict[str, int]:
    """By image id. Of the ways to read the ids, the first that fits them all is taken."""
    stems = {key: PureWindowsPath(name).stem for key, name in files.items() if name}
    by_name = recording.image_names
    readings = [
        {key: by_name[stem] for key, stem in stems.items() if stem in by_name},
        recording.image_ids,
        by_name,
        {str(int(stem)): number for stem, number in by_name.items() if stem.isdecimal()},
        {str(number): number for number in range(count)},
    ]
    for reading in readings:
        if files.keys() <= reading.keys():
            return {key: reading[key] for key in files}
    stray = min((files.keys() - each.keys() for each in readings), key=len)
    raise MetaTokenError(
        f"{path}: image_id {min(stray):.40} is no frame of {recording.title}; an id is that of the "
        f"drive's labels, a file's name, or a frame's number from 0 to {count - 1}"
    )
