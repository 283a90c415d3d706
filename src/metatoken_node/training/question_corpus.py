"""Yes/no questions about labelled photos, put to the model as the detector puts them."""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator

from metatoken_node.camera.mosaic import brightened
from metatoken_node.camera.regions import REGION_BANDS
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.coco import CocoEntry
from metatoken_node.scoring.meta_model import Features
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.sources.vlm.phrases import question_about, with_article
from metatoken_node.sources.vlm.questions import blank_margins, question_features
from metatoken_node.system.documents import read_lines, validated
from metatoken_node.system.files import child_named, visible_children
from metatoken_node.training.cached_model import cached_output
from metatoken_node.training.photos import readable
from metatoken_node.types import Box, Pixels, Region

_MOST_PRESENT = 3
_FAR_SHARE = 0.6


@dataclass(frozen=True)
class Question:
    photo: str
    """Its file's name."""
    text: str
    truth: bool


class _PopeLine(BaseModel):
    image: str
    text: str
    label: Annotated[Literal["yes", "no"], BeforeValidator(lambda value: str(value).lower())]


def balanced_questions(photos: Sequence[CocoEntry], categories: Sequence[str]) -> list[Question]:
    """As many absent things as present ones, drawn by how common they are, as in POPE."""
    shown = [{name for name, _ in photo.objects} & set(categories) for photo in photos]
    counts, questions = Counter(name for each in shown for name in each), []
    for photo, present in zip(photos, shown, strict=True):
        random = np.random.default_rng(zlib.crc32(photo.path.name.encode()))
        absent = sorted(set(categories) - present)
        if count := min(len(present), len(absent), _MOST_PRESENT):
            weights = np.array([counts[name] + 1 for name in absent])
            names = [
                *random.choice(sorted(present), count, replace=False),
                *random.choice(absent, count, replace=False, p=weights / weights.sum()),
            ]
            questions += [
                Question(photo.path.name, question_about(with_article(name)), name in present)
                for name in names
            ]
    return questions


def pope_questions(folder: Path) -> dict[str, list[Question]]:
    """Those of each file in the `pope` folder beside the labels, if there is one."""
    pope, sets = child_named(folder, "pope"), defaultdict(list)
    for path in visible_children(pope) if pope else ():
        for number, text in read_lines(path) if ".json" in path.suffix.lower() else ():
            try:
                line = validated(_PopeLine, json.loads(text), f"{path}: line {number}")
            except ValueError as error:
                raise MetaTokenError(f"{path}: line {number}: not valid JSON: {error}") from None
            sets[path.stem].append(Question(line.image, line.text, line.label == "yes"))
    return sets


def answered(
    model: VisionLanguageModel, photos: Sequence[CocoEntry], questions: Sequence[Question]
) -> Mapping[Question, Features]:
    """The features of each question whose photo can be read."""
    by_photo = defaultdict(list)
    for each in questions:
        by_photo[each.photo].append(each)
    texts = sorted({each.text for each in questions})
    blank = dict(zip(texts, blank_margins(model, texts), strict=True))
    rows: dict[Question, Features] = {}
    for photo, image in readable([each for each in photos if each.path.name in by_photo], "Asking"):
        own = by_photo[photo.path.name]
        features = _features(model, image, {each.text: blank[each.text] for each in own})
        rows |= {each: features[each.text] for each in own}
    return rows


def _features(
    model: VisionLanguageModel, image: Pixels, blank: Mapping[str, float]
) -> dict[str, Features]:
    mosaic, texts = brightened(model.layout.compose(image, _regions(image))), sorted(blank)

    def write() -> dict[str, str]:
        answers = zip(texts, model.ask(mosaic, questions=texts).answers, strict=True)
        rows = {text: question_features(model, each, blank[text]) for text, each in answers}
        return {"rows": json.dumps(rows)}

    with np.load(cached_output(model, "questions", mosaic, write, repr(texts))) as saved:
        return dict(json.loads(saved["rows"].item()))


def _regions(image: Pixels) -> list[Region]:
    """A photo has no horizon to crop at, so its quarters stand in for the regions."""
    height, width = image.shape[:2]
    seam, middle = round(_FAR_SHARE * height), width // 2
    boxes = [
        Box(left, top, right, bottom)
        for top, bottom in ((0, seam), (seam, height))
        for left, right in ((0, middle), (middle, width))
    ]
    return [Region(*named, box) for named, box in zip(REGION_BANDS.items(), boxes, strict=True)]
