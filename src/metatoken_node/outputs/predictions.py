"""Pedestrians as a COCO results file, which `pycocotools` and `audit` read."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from metatoken_node.outputs.steps import Step
from metatoken_node.types import FrameResult


class Predictions:
    def __init__(self, path: Path, image_ids: Mapping[str, int], category_id: int) -> None:
        """Without ids from labels, an image's is its frame's number."""
        self._file, self._category_id, self._separator = path.open("w"), category_id, "\n"
        self._ids: dict[int, Any] = {
            number: int(key) if key.isdecimal() else key for key, number in image_ids.items()
        }
        self._file.write("[")

    def write(self, step: Step, result: FrameResult) -> None:
        if self._ids and step.number not in self._ids:
            return
        for box, score, track_id, *_ in result.pedestrians:
            if track_id:
                record = {
                    "image_id": self._ids.get(step.number, step.number),
                    "category_id": self._category_id,
                    "bbox": [round(each) for each in (*box[:2], box.width, box.height)],
                    "score": round(score, 4),
                    "track_id": track_id,
                }
                self._file.write(self._separator + json.dumps(record))
                self._separator = ",\n"

    def close(self) -> None:
        with self._file:
            self._file.write("\n]\n")
