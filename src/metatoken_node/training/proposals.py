"""A varied sample of a recording's frames, with boxes that a conventional detector proposes."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from metatoken_node.camera.mosaic import resized
from metatoken_node.camera.view import Camera
from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.outputs.coco import CocoFolder, Proposal
from metatoken_node.recordings import Recording, Selection
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.sources.boxes.model import BoxModel
from metatoken_node.sources.boxes.source import people_in
from metatoken_node.system.stopping import closing_whole
from metatoken_node.training.scenes import FRAME_SPACING_NS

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
    viewer = Camera("", camera, configured_lens(camera) or recording.lens)
    span = Selection(min(chosen), max(chosen) + 1)
    frames = (each for each in span.frames(recording) if each[0] in chosen)
    by = model.preset.hub_id or "a conventional detector"
    with closing_whole(CocoFolder(folder, by).of(recording, camera)) as coco:
        for number, frame in tqdm(
            frames, "Proposing boxes", len(chosen), unit="frame", disable=None
        ):
            image = frame.read()
            found = people_in(model, viewer.view(image, frame.stamp_ns))
            boxes = (Proposal(each.box, each.score, each.score < SURE_SCORE) for each in found)
            likely = (each for each in boxes if each.score >= DOUBTFUL_SCORE)
            coco.add(number, image, likely, timestamp=frame.stamp_ns / 1e9)
    return sum(not each["iscrowd"] for each in coco.boxes)
