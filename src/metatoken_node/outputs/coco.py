"""A folder of frames with model-labelled boxes, for a labelling tool to correct."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings import Frame, Recording
from metatoken_node.recordings.camera_files import camera_info_document
from metatoken_node.recordings.folder import CAMERA_FILE, DESCRIPTION_FILE
from metatoken_node.system.documents import write_yaml
from metatoken_node.types import Box, Pixels

LABELS = "labels.json"


class Proposal(NamedTuple):
    box: Box
    score: float
    is_doubtful: bool
    """It becomes `iscrowd`, which is not scored until someone has decided."""
    disagreement: str | None = None


def check_unused(folder: Path, option: str) -> None:
    """There is no overwriting here: the folder may hold hours of corrections."""
    if folder.exists() and any(folder.iterdir()):
        raise MetaTokenError(f"{folder} is not empty; choose another {option}")


class CocoFolder:
    def __init__(self, folder: Path, recording: Recording, camera: CameraConfig, by: str) -> None:
        """`by` names whatever drew the boxes."""
        (folder / "images").mkdir(parents=True, exist_ok=True)
        self._folder, self._recording, self._camera, self._by = folder, recording, camera, by
        self.images: list[dict[str, Any]] = []
        self.boxes: list[dict[str, Any]] = []

    def add(self, number: int, frame: Frame, image: Pixels, boxes: Iterable[Proposal]) -> None:
        name, (height, width) = f"{number:06}.png", image.shape[:2]
        _, file = cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
        (self._folder / "images" / name).write_bytes(file.tobytes())
        size, seconds = {"width": width, "height": height}, frame.stamp_ns / 1e9
        self.images.append({"id": number + 1, "file_name": name, **size, "timestamp": seconds})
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
        folder, lens = self._folder, self._recording.lens
        # The rate only matters if a labelling tool drops the timestamps. It keeps the frames apart.
        description = self._recording.described(self._camera).model_dump(exclude_none=True)
        write_yaml(description | {"fps": 0.1, "model_labelled": True}, folder / DESCRIPTION_FILE)
        if lens and self.images:
            size = self.images[-1]["width"], self.images[-1]["height"]
            write_yaml(camera_info_document(lens, *size), folder / CAMERA_FILE)
        coco = {
            "info": {
                "description": f"Model-labelled by {self._by}; nobody has checked these boxes."
            },
            "licenses": [],
            "categories": [{"id": 1, "name": "pedestrian"}, {"id": 2, "name": "cyclist"}],
            "images": self.images,
            "annotations": self.boxes,
        }
        (folder / LABELS).write_text(json.dumps(coco), encoding="utf-8")
