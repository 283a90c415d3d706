"""Inputs that several tests build."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from metatoken_node.camera.regions import REGION_BANDS, Framing
from metatoken_node.cli.main import main
from metatoken_node.types import Box, Observation, Pedestrian, Reason, Score, Thresholds

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
LEVEL = Framing.level(0.5)
THRESHOLDS = Thresholds(clear=0.1, yes=0.5, strong=0.9)
NO, DOUBT, WEAK, STRONG = 0.01, 0.3, 0.6, 0.95

FEW = [("jaad-0004", [0, 30, 36]), ("jaad-0044", [12, 60, 66]), ("jaad-0048", [0, 48, 54])]
_random = np.random.default_rng(0)


def observation(*scores, fingerprint=None):
    """Scores are probabilities or reasons; regions left out see nobody. The picture is new."""
    scores = (*scores, *[NO] * (4 - len(scores)))
    return Observation(
        regions=LEVEL.quadrants(640, 480),
        scores=tuple(each if isinstance(each, Reason) else Score(each, "yes") for each in scores),
        fingerprint=_random.integers(0, 256, 500, np.uint8) if fingerprint is None else fingerprint,
        horizon=0.5,
        size=(640, 480),
        thresholds=dict.fromkeys(REGION_BANDS, THRESHOLDS),
    )


def observed(detector, image):
    detector.detect(image, 0)
    return detector.observation


def run(*arguments):
    return main(list(map(str, arguments)))


def noisy(image, sigma, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, image.shape)
    return np.clip(image + noise, 0, 255).astype(np.uint8)


def save_images(folder, images, names=None):
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        Image.fromarray(image).save(folder / (names[index] if names else f"{index:03}.png"))
    return folder


def read_lines(folder):
    return [json.loads(line) for line in (folder / "detections.jsonl").read_text().splitlines()]


def excerpt(drive, folder, frames):
    """A labelled drive of some frames of another, linked rather than copied."""
    labels = json.loads((drive / "labels.json").read_text())
    labels["images"] = [labels["images"][index] for index in frames]
    ids = {image["id"] for image in labels["images"]}
    labels["annotations"] = [each for each in labels["annotations"] if each["image_id"] in ids]
    (folder / "frames").mkdir(parents=True)
    (folder / "labels.json").write_text(json.dumps(labels))
    for name in ["sequence.yaml", *(image["file_name"] for image in labels["images"])]:
        (folder / name).symlink_to(drive / name)
    return folder


def few_drives(data, folder):
    """Just enough to fit a bundle on."""
    return [excerpt(data / "driving" / name, folder / name, frames) for name, frames in FEW]


def config_file(folder, **sections):
    (folder / "config.yaml").write_text(json.dumps(sections, default=str))
    return folder / "config.yaml"


def few_photos(data, folder, count):
    labels = json.loads((data / "coco" / "instances.json").read_text())
    labels["images"] = labels["images"][:count]
    ids = {image["id"] for image in labels["images"]}
    labels["annotations"] = [each for each in labels["annotations"] if each["image_id"] in ids]
    folder.mkdir()
    (folder / "instances.json").write_text(json.dumps(labels))
    (folder / "images").symlink_to(data / "coco" / "images")
    return folder


def children(pid, command):
    """The running processes that `pid` has started, whose command holds this text."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_child = f"PPid:\t{pid}\n" in (process / "status").read_text()
            if is_child and command.encode() in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


WALKER, NOBODY = Box(100, 200, 140, 320), Box(500, 220, 530, 300)


def seeing(*people, scores=(STRONG, NO, STRONG, NO), **fields):
    """The box source's observation of these boxes, or pedestrians."""
    found = tuple(
        each if isinstance(each, Pedestrian) else Pedestrian(each, 0.95) for each in people
    )
    return replace(observation(*scores), people=found, box_source="boxes", **fields)
