"""How right sightings are, on the report drives and on the photos that are held out.

scripts/test -s benchmarks/sightings.py
"""

from contextlib import closing

import numpy as np
import pytest
from ruamel.yaml import YAML
from scenes import DATA

from metatoken_node import Config, Detector
from metatoken_node.config import CameraConfig
from metatoken_node.evaluation.figures import ranking
from metatoken_node.sources.boxes.model import BoxModel
from metatoken_node.sources.boxes.presets import load_box_preset
from metatoken_node.sources.models import Models
from metatoken_node.sources.vlm.phrases import box_class, with_article
from metatoken_node.system.documents import write_yaml
from metatoken_node.training.labels import read_drives
from metatoken_node.training.photos import read_photos

DRIVES = sorted(DATA.glob("driving/waymo-*"))[9:] + sorted(DATA.glob("driving/camvid-*"))
EVERY_S = 4
UNUSED = [
    "bench",
    "fire hydrant",
    "parking meter",
    "umbrella",
    "backpack",
    "handbag",
    "potted plant",
]
"""DETR knows them, but the box source leaves them out, so it can label them."""
NEVER_THERE = ["a horse", "a tractor", "a fire engine", "a deer"]
ROAD_THINGS = ["bicycle", "car", "motorcycle", "bus", "truck", "traffic light", "stop sign", "dog"]
ROAD_THINGS += ["bench", "fire hydrant"]


@pytest.fixture(scope="module")
def models():
    with closing(Models(Config())) as models:
        yield models


def watcher(models, things, camera):
    config = Config(watch={"things": things}).with_camera("front", camera)
    detector = Detector(config, models=models)

    def chances(image, stamp_ns):
        detector.detect(image, stamp_ns)
        found = detector.observation.sightings
        return [np.nan if each.p_present is None else each.p_present for each in found]

    return chances


def report(name, p, is_there, is_absent):
    is_scored = (is_there | is_absent) & ~np.isnan(p)
    auroc = ranking(is_there[is_scored], p[is_scored])["auroc"]
    passes = [
        np.mean(p[each & is_scored] > 0.5) if each.any() else np.nan
        for each in (is_there, is_absent)
    ]
    there, absent = ((each & is_scored).sum() for each in (is_there, is_absent))
    print(
        f"RESULT {name}: there {there}, absent {absent}, "
        f"AUROC {auroc:.3f}, over 0.5 if there {passes[0]:.1%}, if absent {passes[1]:.1%}"
    )


def test_drives(models, tmp_path):
    preset = load_box_preset(Config().boxes).model_dump(mode="json")
    write_yaml(preset | {"classes": ["person", *UNUSED]}, tmp_path / "others.yaml")
    labeller = BoxModel(Config(boxes={"preset_file": tmp_path / "others.yaml"}))
    things = ["Is it night?", "Is it raining?", "a cyclist", "a bus", *NEVER_THERE]
    things += map(with_article, UNUSED)
    rows, labelled, cyclists, names, lighting = [], [], [], [], []
    for drive in read_drives(DRIVES, CameraConfig()):
        chances, due_ns = watcher(models, things, drive.camera), 0
        about = YAML(typ="safe").load(drive.recording.path / "sequence.yaml")
        for frame in drive.recording:
            if frame.stamp_ns >= due_ns:
                due_ns, image = frame.stamp_ns + EVERY_S * 10**9, frame.read()
                rows.append(chances(image, frame.stamp_ns))
                labelled.append(labeller.detect(image).chances[:, 1:].max(axis=0))
                heights = (each.box.height for each in frame.labels if each.is_cyclist)
                cyclists.append(max(heights, default=0) / len(image))
                names.append(drive.name)
                lighting.append(about.get("lighting", "dusk" if "0001TP" in drive.name else "day"))
    p, cyclists, lighting = (
        dict(zip(things, np.transpose(rows), strict=True)),
        np.array(cyclists),
        np.array(lighting),
    )
    np.savez(tmp_path / "drives.npz", names=names, labelled=labelled, cyclists=cyclists, **p)
    print(f"\n{len(rows)} frames, {np.isnan(p['a bus']).sum()} without sightings")
    report("night", p["Is it night?"], lighting == "night or dusk", lighting == "day")
    report("dusk as night", p["Is it night?"], lighting == "dusk", lighting == "day")
    report("cyclist", p["a cyclist"], cyclists >= 0.1, cyclists == 0)
    for thing in NEVER_THERE:
        report(thing, p[thing], np.zeros(len(rows), bool), np.ones(len(rows), bool))
    for name, chance in zip(UNUSED, np.transpose(labelled), strict=True):
        report(f"{name}, model-labelled", p[with_article(name)], chance > 0.8, chance < 0.2)


def test_photos(models):
    photos = read_photos(DATA / "coco", 5, "held")
    # The watched rows then reach from top to bottom, as nearly as they can.
    chances = watcher(models, list(map(with_article, ROAD_THINGS)), CameraConfig(horizon=0.16))
    rows = [chances(photo.read(), at * 10**10) for at, photo in enumerate(photos)]
    print(f"\n{len(rows)} photos, {np.isnan(rows)[:, 0].sum()} without sightings")
    for name, p in zip(ROAD_THINGS, np.transpose(rows), strict=True):
        is_there = np.array([name in dict(photo.objects) for photo in photos])
        report(f"{name}{'' if box_class(name) else ', no boxes'}", p, is_there, ~is_there)
