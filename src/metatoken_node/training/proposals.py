"""A varied sample of a recording's frames, with boxes that a conventional detector proposes."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from metatoken_node.camera.mosaic import resized
from metatoken_node.camera.view import Camera
from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings import Recording, Selection
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.recordings.camera_files import camera_info_document
from metatoken_node.recordings.folder import CAMERA_FILE, DESCRIPTION_FILE
from metatoken_node.sources.boxes.model import BoxModel
from metatoken_node.sources.boxes.source import people_in
from metatoken_node.system.documents import write_yaml
from metatoken_node.training.scenes import FRAME_SPACING_NS

LABELS = "labels.json"
SURE_SCORE, DOUBTFUL_SCORE = 0.8, 0.4
_CANDIDATES_A_FRAME = 10


def varied_frames(recording: Recording, selection: Selection, count: int) -> set[int]:
    """Frame numbers, evenly spread by how much the picture changes: a red light gets few."""
    stride = max(
        (selection.count(recording) or recording.frame_count or 0) // (count * _CANDIDATES_A_FRAME),
        1,
    )
    numbers: list[int] = []
    changes: list[float] = []
    last, last_ns = None, -FRAME_SPACING_NS
    for number, frame in selection.frames(recording):
        is_due = not numbers or number - numbers[-1] >= stride
        if is_due and abs(frame.stamp_ns - last_ns) >= FRAME_SPACING_NS and frame.image is not None:
            small = resized(frame.image, 32, 18).astype(float)
            changes.append(np.inf if last is None else np.abs(small - last).mean() + 1e-3)
            numbers.append(number)
            last, last_ns = small, frame.stamp_ns
    if not numbers:
        raise MetaTokenError(f"{recording.path}: no frame can be decoded")
    # No frame may weigh more than one step, or a cut in the video would be chosen many times.
    weights = np.minimum(changes, 255)
    while len(numbers) > count and weights.max() > 1.001 * weights.sum() / count:
        weights = np.minimum(weights, weights.sum() / count)
    steps = (np.arange(count) + 0.5) * weights.sum() / count
    chosen = (
        np.searchsorted(np.cumsum(weights), steps) if len(numbers) > count else range(len(numbers))
    )
    return {numbers[index] for index in chosen}


def export(
    recording: Recording,
    chosen: set[int],
    camera: CameraConfig,
    model: BoxModel,
    folder: Path,
) -> int:
    """Write a labelled image folder, and count its sure boxes. A doubtful box is `iscrowd`."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    viewer = Camera("", camera, configured_lens(camera) or recording.lens)
    detector_name = model.preset.hub_id or "a conventional detector"
    images: list[dict[str, Any]] = []
    boxes: list[dict[str, Any]] = []
    frames = (
        each
        for each in Selection(min(chosen), max(chosen) + 1).frames(recording)
        if each[0] in chosen
    )
    for number, frame in tqdm(frames, "Proposing boxes", len(chosen), unit="frame", disable=None):
        image, name = frame.read(), f"{number:06}.png"
        Image.fromarray(image).save(folder / "images" / name, compress_level=1)
        size = {"width": image.shape[1], "height": image.shape[0]}
        images.append(
            {"id": number + 1, "file_name": name, **size, "timestamp": frame.stamp_ns / 1e9}
        )
        for box, score, *_ in people_in(model, viewer.view(image, frame.stamp_ns)):
            if score >= DOUBTFUL_SCORE:
                boxes.append(
                    {
                        "id": len(boxes) + 1,
                        "image_id": number + 1,
                        "category_id": 1,
                        "bbox": [round(each, 1) for each in (*box[:2], box.width, box.height)],
                        "area": round(box.area, 1),
                        "segmentation": [],
                        "iscrowd": int(score < SURE_SCORE),
                        "score": round(score, 3),
                    }
                )
    # The rate only matters if a labelling tool drops the timestamps. It keeps the frames apart.
    description = recording.described(camera).model_dump(exclude_none=True)
    write_yaml(description | {"fps": 0.1, "model_labelled": True}, folder / DESCRIPTION_FILE)
    if recording.lens:
        write_yaml(camera_info_document(recording.lens, *size.values()), folder / CAMERA_FILE)
    coco = {
        "info": {
            "description": f"Model-labelled by {detector_name}; nobody has checked these boxes."
        },
        "licenses": [],
        "categories": [{"id": 1, "name": "pedestrian"}, {"id": 2, "name": "cyclist"}],
        "images": images,
        "annotations": boxes,
    }
    (folder / LABELS).write_text(json.dumps(coco), encoding="utf-8")
    return sum(not each["iscrowd"] for each in boxes)
