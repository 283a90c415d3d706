"""A folder of frames with model-labelled boxes, for a labelling tool to correct."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings import Recording
from metatoken_node.recordings.camera_files import camera_info_document
from metatoken_node.recordings.folder import CAMERA_FILE, DESCRIPTION_FILE
from metatoken_node.system.documents import write_yaml
from metatoken_node.system.files import visible_children
from metatoken_node.types import Box, Pixels

LABELS = "labels.json"
_BY = "Model-labelled by"


class Proposal(NamedTuple):
    box: Box
    score: float
    is_doubtful: bool
    """It becomes `iscrowd`, which is not scored until someone has decided."""
    disagreement: str | None = None


def check_unused(folder: Path, option: str) -> None:
    """There is no overwriting here: the folder may hold hours of corrections."""
    if folder.exists() and visible_children(folder):
        raise MetaTokenError(f"{folder} is not empty; choose another {option}")


def is_export(folder: Path) -> bool:
    if not (folder / LABELS).is_file():
        return False
    with (folder / LABELS).open("rb") as file:
        return _BY.encode() in file.read(64)


class CocoFolder:
    def __init__(self, folder: Path, by: str) -> None:
        """`by` names whatever drew the boxes."""
        (folder / "images").mkdir(parents=True, exist_ok=True)
        self._folder, self._by = folder, by
        self._drive: tuple[Recording, CameraConfig] | None = None
        self.images: list[dict[str, Any]] = []
        self.boxes: list[dict[str, Any]] = []

    def of(self, recording: Recording, camera: CameraConfig) -> "CocoFolder":
        """If all the frames are of one recording, the folder is a drive with its mounting."""
        self._drive = recording, camera
        return self

    def add(self, number: int, image: Pixels, boxes: Iterable[Proposal], **more: object) -> None:
        """`more` goes into the image's record."""
        name, (height, width) = f"{number:06}.png", image.shape[:2]
        _, file = cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        (self._folder / "images" / name).write_bytes(file.tobytes())
        size = {"width": width, "height": height}
        self.images.append({"id": number + 1, "file_name": name, **size, **more})
        for box, score, is_doubtful, disagreement in boxes:
            record = {
                "id": len(self.boxes) + 1,
                "image_id": number + 1,
                "category_id": 1,
                "bbox": [round(each, 1) for each in (*box[:2], box.width, box.height)],
                "area": round(box.area, 1),
                "segmentation": [],
                "iscrowd": int(is_doubtful),
                "score": round(score, 3),
            }
            self.boxes.append(record | ({"disagreement": disagreement} if disagreement else {}))

    def close(self) -> None:
        folder, description = self._folder, dict[str, Any]()
        if self._drive:
            recording, camera = self._drive
            description = recording.described(camera).model_dump(exclude_none=True)
            if recording.lens and self.images:
                size = self.images[-1]["width"], self.images[-1]["height"]
                write_yaml(camera_info_document(recording.lens, *size), folder / CAMERA_FILE)
        # The rate only matters where there are no timestamps. It keeps the frames apart.
        write_yaml(description | {"fps": 0.1, "model_labelled": True}, folder / DESCRIPTION_FILE)
        coco = {
            "info": {"description": f"{_BY} {self._by}; nobody has checked these boxes."},
            "licenses": [],
            "categories": [{"id": 1, "name": "pedestrian"}, {"id": 2, "name": "cyclist"}],
            "images": self.images,
            "annotations": self.boxes,
        }
        (folder / LABELS).write_text(json.dumps(coco), encoding="utf-8")
