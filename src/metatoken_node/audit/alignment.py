"""Which of the primary's boxes claim a pedestrian, and why none might ever lie on one."""

from collections import Counter, deque
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from metatoken_node.camera.labels import PEDESTRIANS
from metatoken_node.camera.overlap import centres, iou, sides
from metatoken_node.config import CameraConfig
from metatoken_node.types import Boxes, Numbers, Pedestrian, PrimaryBoxes

_USUAL_NAMES = PEDESTRIANS | {"people", "human", "walker", "ped", "pedestrian.adult"}
_SURE_SCORE, _SAME_IOU = 0.7, 0.5
_FEWEST_HITS, _LEAST_HIT_SHARE = 3, 0.2
_MOST_CLASSES, _MOST_NAMED, _SAMPLES, _SAMPLE_BOXES = 256, 8, 60, 10
_SCALE_ERROR = 0.04


class Claims(NamedTuple):
    """The primary's boxes from its threshold on, in the frame's pixels."""

    people: Boxes
    scores: Numbers


class _Sample(NamedTuple):
    ours: Boxes
    theirs: Boxes


class Alignment:
    """A class's number means a person in one model and a bicycle in the next, so it is learnt."""

    def __init__(self, camera: CameraConfig) -> None:
        self._camera, self._size = camera, (0, 0)
        self._boxes: Counter[str] = Counter()
        self._hits: Counter[str] = Counter()
        self._samples: deque[_Sample] = deque(maxlen=_SAMPLES)
        self.people_seen = 0

    @property
    def classes(self) -> frozenset[str]:
        if self._camera.primary_classes:
            return frozenset(self._camera.primary_classes)
        if not _USUAL_NAMES.isdisjoint(self._boxes):
            return _USUAL_NAMES
        for name, hits in self._hits.most_common():
            if name.isdecimal() and hits >= max(_FEWEST_HITS, _LEAST_HIT_SHARE * self._boxes[name]):
                return _USUAL_NAMES | {name}
        return _USUAL_NAMES | {"0" if "0" in self._boxes else "1"}

    @property
    def classes_found(self) -> list[str]:
        return sorted(self.classes.intersection(self._boxes))

    @property
    def is_settled(self) -> bool:
        return any(self._hits[name] >= _FEWEST_HITS for name in self.classes_found)

    def note(self, ours: Sequence[Pedestrian], theirs: PrimaryBoxes, size: tuple[int, int]) -> None:
        sure = np.reshape([each.box for each in ours if each.score >= _SURE_SCORE], (-1, 4))
        names, boxes, _ = self._counted(theirs, size)
        fits = iou(boxes[:, None], sure).max(axis=1, initial=0)
        for name, fit in zip(names, fits.tolist(), strict=True):
            if name in self._boxes or name in _USUAL_NAMES or len(self._boxes) < _MOST_CLASSES:
                self._boxes[name] += 1
                self._hits[name] += fit >= _SAME_IOU
        self.people_seen, self._size = self.people_seen + len(sure), size
        claimed = self.claims(theirs, size).people
        if len(sure) and len(claimed):
            self._samples.append(_Sample(sure[:_SAMPLE_BOXES], claimed[:_SAMPLE_BOXES]))

    def claims(self, theirs: PrimaryBoxes, size: tuple[int, int]) -> Claims:
        (names, boxes, scores), classes = self._counted(theirs, size), self.classes
        is_person = np.array([name in classes for name in names], bool)
        return Claims(boxes[is_person], scores[is_person])

    def problem(self) -> str | None:
        """Why the primary's boxes cannot be compared with ours, if so it seems."""
        if self._boxes and self.people_seen and not self.classes_found:
            if self._camera.primary_classes and self.classes <= _USUAL_NAMES:
                return None
            names = ", ".join(repr(name) for name, _ in self._boxes.most_common(_MOST_NAMED))
            return f"has no person class, only {names}; name it with primary_classes"
        hits = _hits_at(self._samples, np.ones(2))
        if hits >= _LEAST_HIT_SHARE * len(self._samples) or len(self._samples) < _FEWEST_HITS:
            return None
        scale = _likeliest_scale(self._samples)
        if _hits_at(self._samples, scale) >= max(_FEWEST_HITS, 2 * hits, len(self._samples) / 3):
            size = "x".join(
                f"{side:.0f}" for side in scale * (self._camera.primary_size or self._size)
            )
            return f"has boxes at another scale, of about {size}; set primary_size"
        if hits or self._camera.primary_size:
            return None
        return (
            "has no box that lies on a pedestrian: it may be at another scale or crop, or of "
            "another camera; set primary_size to audit it regardless"
        )

    def _counted(self, theirs: PrimaryBoxes, size: tuple[int, int]) -> PrimaryBoxes:
        is_counted = theirs.scores >= self._camera.primary_threshold
        is_fractions = sides(theirs.boxes).max(initial=0) <= 1 and theirs.boxes.max(initial=0) < 2
        own_size = self._camera.primary_size or ((1, 1) if is_fractions else size)
        boxes = theirs.boxes[is_counted] * np.tile(np.divide(size, np.maximum(own_size, 1)), 2)
        names = tuple(compress(theirs.categories, is_counted))
        return PrimaryBoxes(names, boxes, theirs.scores[is_counted])


def _hits_at(samples: Sequence[_Sample], scale: Numbers) -> int:
    """In how many frames a box of theirs lies on one of ours, once ours are at this scale."""
    fits = (iou(ours[:, None] * np.tile(scale, 2), theirs) for ours, theirs in samples)
    return sum(bool(each.max() >= _SAME_IOU) for each in fits)


def _likeliest_scale(samples: Sequence[_Sample]) -> Numbers:
    """Across and down. Each pair of boxes whose heights bear it out has a vote."""
    votes = []
    for ours, theirs in samples:
        scales = np.log(np.maximum(centres(theirs), 1) / np.maximum(centres(ours), 1)[:, None])
        heights = np.log(sides(theirs)[:, 1] / np.maximum(sides(ours)[:, 1:], 1))
        votes.append(scales[abs(scales[..., 1] - heights) < 0.2])
    if not len(cast := np.concatenate(votes)[:1000]):
        return np.ones(2)
    is_near = (abs(cast[:, None] - cast) < _SCALE_ERROR).all(axis=-1)
    return np.asarray(np.exp(np.median(cast[is_near[is_near.sum(axis=1).argmax()]], axis=0)))
