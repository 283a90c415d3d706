"""How right `audit` is, with primaries whose errors the labels show.

scripts/test -s benchmarks/audit_accuracy.py

DRIVES=choice takes the nine Waymo drives that choices are made on, in place of the report drives.
"""

import json
import os
from contextlib import closing

import numpy as np
import pytest
from scenes import DATA, run
from scipy.optimize import linear_sum_assignment

from metatoken_node import Config, Detector
from metatoken_node.camera.labels import SMALLEST_HEIGHT
from metatoken_node.camera.overlap import covered, iou
from metatoken_node.config import CameraConfig
from metatoken_node.outputs.observations import read_steps
from metatoken_node.recordings import Selection
from metatoken_node.sources.boxes.model import BoxModel
from metatoken_node.sources.boxes.presets import load_box_preset
from metatoken_node.sources.boxes.source import people_in
from metatoken_node.system.documents import write_yaml
from metatoken_node.tools.replay import observe
from metatoken_node.training.cached_model import CachedModels
from metatoken_node.training.labels import read_drives

WAYMO, CAMVID = sorted(DATA.glob("driving/waymo-*")), sorted(DATA.glob("driving/camvid-*"))
PATHS = WAYMO[:9] if os.environ.get("DRIVES") == "choice" else WAYMO[9:] + CAMVID
SAME_IOU = 0.3


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    """Each with the folder of its observations, and its steps."""
    found, config = [], Config()
    with closing(CachedModels(config)) as models:
        for drive in read_drives(PATHS, CameraConfig()):
            saved = tmp_path_factory.mktemp("saved") / "observations.jsonl"
            own = config.with_camera("front", drive.camera)
            observe(
                drive.recording, Selection(), Detector(own, lens=drive.lens, models=models), saved
            )
            found.append((drive, saved.parent, list(read_steps(saved, print))))
    return found


def audited(drive, saved, theirs):
    """`theirs` has each frame's boxes. Gives the disagreements, the events and the summary."""
    ids = {number: key for key, number in drive.recording.image_ids.items()}
    rows = [
        {"image_id": ids[number], "category_id": "person", "bbox": [*box[:2], *box[2:] - box[:2]]}
        for number, boxes in enumerate(theirs)
        for box in boxes
    ]
    images = [{"id": each} for each in ids.values()]
    (saved / "primary.json").write_text(json.dumps({"images": images, "annotations": rows}))
    given = "--primary", saved / "primary.json", "--saved", saved, "--out", saved / "out"
    size = "x".join(map(str, next(iter(drive.recording)).image.shape[1::-1]))
    assert run("audit", drive.recording.path, *given, "--primary-size", size, "--overwrite") == 0
    lines = (
        list(map(json.loads, (saved / "out" / name).read_text().splitlines()))
        for name in ("disagreements.jsonl", "events.jsonl")
    )
    return *lines, json.loads((saved / "out" / "summary.json").read_text())


def labelled(step, is_pedestrian=True, least_height=0):
    least_px = least_height * step.observation.size[1]
    chosen = (each for each in step.labels if each.is_pedestrian == is_pedestrian)
    return np.reshape([each.box for each in chosen if each.box.height >= least_px], (-1, 4))


def flagged(lines, step, kind):
    boxes = [each["box"] for each in lines if (each["frame"], each["kind"]) == (step.number, kind)]
    return np.reshape(boxes, (-1, 4))


def is_on(flags, labels):
    """One of CamVid's labels may hold several people."""
    fit = iou(flags, labels)
    return (fit >= SAME_IOU) | ((covered(flags, labels) > 0.7) & (fit > 0.1))


def lacking(step, boxes):
    """The labelled pedestrians for whom there is no box."""
    people = labelled(step)
    fit = iou(people[:, None], boxes)
    rows, columns = linear_sum_assignment(fit * (fit >= SAME_IOU), maximize=True)
    return np.delete(people, rows[fit[rows, columns] >= SAME_IOU], axis=0)


def report(**shares):
    for name, flags in shares.items():
        for part in [*sorted({dataset for dataset, _ in flags}), "all"]:
            own = [flag for dataset, flag in flags if part in (dataset, "all")]
            print(f"RESULT {name}, {part}: {np.mean(own):.1%} of {len(own)}")


def test_a_third_of_the_pedestrians_deleted(drives):
    random, found, right = np.random.default_rng(0), [], []
    for drive, saved, steps in drives:
        people = list(map(labelled, steps))
        is_kept = [random.random(len(each)) >= 1 / 3 for each in people]
        lines, *_ = audited(
            drive, saved, [each[kept] for each, kept in zip(people, is_kept, strict=True)]
        )
        for step, boxes, kept in zip(steps, people, is_kept, strict=True):
            gone, flags = boxes[~kept], flagged(lines, step, "missed")
            fits = is_on(flags[:, None], gone)
            is_large = gone[:, 3] - gone[:, 1] > 0.08 * step.observation.size[1]
            is_unscored = (covered(flags[:, None], labelled(step, False)) > 0.5).any(axis=1)
            found += [(drive.dataset, each) for each in fits.any(axis=0)[is_large]]
            is_right = fits.any(axis=1)
            right += [(drive.dataset, each) for each in is_right[is_right | ~is_unscored]]
    report(found=found, flags_right=right)


def false_boxes(step, random):
    """One that stands anywhere on the ground, and one on a vehicle if there is any."""
    seen, boxes = step.observation, []
    width_px, height_px = seen.size
    things = [each.box for each in seen.objects if each.category in ("car", "truck", "bus")]
    for on in (None, *random.permutation(things)[:1]):
        for _ in range(20):
            height = height_px * np.exp(random.uniform(np.log(0.06), np.log(0.3)))
            x = random.uniform(0, width_px - 0.4 * height)
            bottom = min(seen.horizon * height_px + height * random.uniform(0.6, 1.1), height_px)
            if on is not None:
                x, bottom = random.uniform(on[0], on[2]) - 0.2 * height, on[3]
            box = x, bottom - height, x + 0.4 * height, bottom
            if not iou(box, np.reshape([each.box for each in step.labels], (-1, 4))).any():
                boxes.append(box)
                break
    return np.reshape(boxes, (-1, 4))


def test_false_boxes_added(drives):
    random, caught, slandered = np.random.default_rng(0), [], []
    for drive, saved, steps in drives:
        added = [false_boxes(step, random) for step in steps]
        theirs = [np.vstack([labelled(step), own]) for step, own in zip(steps, added, strict=True)]
        lines, *_ = audited(drive, saved, theirs)
        for step, own in zip(steps, added, strict=True):
            true, ghosts = (
                labelled(step, least_height=SMALLEST_HEIGHT),
                flagged(lines, step, "ghost"),
            )
            for boxes, into in ((own, caught), (true, slandered)):
                is_ghost = (iou(boxes[:, None], ghosts) > 0.8).any(axis=1)
                into += [(drive.dataset, each) for each in is_ghost]
    report(false_called_ghosts=caught, true_called_ghosts=slandered)


def test_the_box_source_at_a_third_of_its_size(drives, tmp_path):
    preset = load_box_preset(Config().boxes).model_dump(mode="json") | {"input_size": [352, 160]}
    write_yaml(preset, tmp_path / "small.yaml")
    model = BoxModel(Config(boxes={"preset_file": tmp_path / "small.yaml"}))
    by_labels, estimates, events = [], [], []
    for drive, saved, steps in drives:
        views = (drive.viewer.view(frame.read(), 0) for frame in drive.recording)
        found = (people_in(model, view) for view in views)
        theirs = [
            np.reshape([each.box for each in own if each.score >= 0.5], (-1, 4)) for own in found
        ]
        _, own_events, summary = audited(drive, saved, theirs)
        estimates.append((summary["recall"] or 0, summary["sightings"]))
        for step, boxes in zip(steps, theirs, strict=True):
            large = labelled(step, least_height=SMALLEST_HEIGHT)
            is_lost = (iou(large[:, None], lacking(step, boxes)) > 0.999).any(axis=1)
            by_labels += [(drive.dataset, not each) for each in is_lost]
        for event in own_events:
            step = steps[event["frame"]]
            if event["kind"] == "missed":
                is_real = is_on(event["box"], lacking(step, theirs[step.number])).any()
            else:
                is_real = not any(iou(event["box"], each.box) >= SAME_IOU for each in step.labels)
            events.append((event["weight"], bool(is_real), drive.recording.title, event))
    report(recall_by_labels=by_labels)
    recalls, sightings = np.transpose(estimates)
    print(f"RESULT estimated recall: {np.average(recalls, weights=sightings):.1%}")
    first = sorted(events, key=lambda each: -each[0])[:20]
    print(f"RESULT real among the first 20 events: {sum(each[1] for each in first)}")
    print(*(f"Not real: {each[2:]}" for each in first if not each[1]), sep="\n")
