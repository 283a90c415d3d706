"""Labelled drives and photos, as fitting and evaluation take them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from metatoken_node.camera.labels import Label
from metatoken_node.camera.lens import Lens
from metatoken_node.camera.overlap import covered, iou
from metatoken_node.camera.view import Camera
from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings import Frame, Recording, open_recordings
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.types import Boxes, Numbers

_MATCH_IOU = 0.5


@dataclass(frozen=True)
class Drive:
    name: str
    """Recordings of one drive share it."""
    recording: Recording
    camera: CameraConfig
    lens: Lens | None

    @property
    def title(self) -> str:
        by_model = self.recording.description.model_labelled
        return f"{self.name} (model-labelled)" if by_model else self.name

    @property
    def dataset(self) -> str:
        return self.recording.description.dataset or self.name.partition("-")[0]

    def labelled_frames(self) -> Iterator[Frame]:
        return (frame for frame in self.recording if frame.labels is not None)

    @cached_property
    def viewer(self) -> Camera:
        return Camera(self.name, self.camera, self.lens)


def read_drives(
    paths: Sequence[Path], camera: CameraConfig, fps: float | None = None, topic: str | None = None
) -> list[Drive]:
    """All the recordings at or under `paths`. One that is named twice is read once."""
    found = (each for path in paths for each in open_recordings(path.resolve(), fps, topic, camera))
    recordings = list({each.path: each for each in found}.values())
    names = [each.description.drive or each.title for each in recordings]
    lens, drives = configured_lens(camera), []
    for name, recording in zip(names, recordings, strict=True):
        drives.append(
            Drive(
                whole_drive(name, names),
                recording,
                recording.mounted(camera),
                lens or recording.lens,
            )
        )
        if not (recording.may_have_labels and next(drives[-1].labelled_frames(), None)):
            raise MetaTokenError(f"{recording.path}: cannot be scored: {recording.why_unlabelled}")
    return drives


def whole_drive(name: str, names: Iterable[str]) -> str:
    """`drive_night` and `drive_15hz` are parts of `drive`, and must not be split from it."""
    return min((other for other in names if name.startswith(f"{other}_")), default=name)


def files_of(drives: Iterable[Drive]) -> list[Path]:
    return [path for drive in drives for path in drive.recording.files]


def box_truth(boxes: Boxes, labels: Sequence[Label]) -> Numbers:
    """For each box, 1 if it is a pedestrian's best, NaN if it is on someone unscored, else 0."""
    truth = np.zeros(len(boxes))
    for label in sorted(labels, key=lambda each: each.is_pedestrian):
        fit = iou(label.box, boxes)
        if not label.is_pedestrian:
            truth[covered(boxes, label.box) > 0.5] = np.nan
        elif fit.max(initial=0) > _MATCH_IOU:
            truth[fit.argmax()] = 1
    return truth
