"""What users stored with each format version. A new version gets a new folder; these never change.

The bundles are the shipped ones of their day, cut down to a few trees and hidden units.
"""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest
from ruamel.yaml import YAML
from scenes import config_file, read_lines, run

from metatoken_node import Config, Detector
from metatoken_node.captions.bundle import CaptionBundle
from metatoken_node.outputs import observations
from metatoken_node.scoring import archive

FOLDERS = sorted(Path(__file__).parent.glob("[0-9]*"))
pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda each: each.name)


def within(stored, read):
    """Whether all that was stored is in what was read, which may have more keys."""
    if isinstance(stored, dict):
        return all(within(each, read[key]) for key, each in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(read) and all(map(within, stored, read))
    return stored == read or (isinstance(stored, str) and read.endswith(f"/{stored}"))


def test_the_newest_versions_have_a_folder(folder):
    newest = max(archive.FORMAT_VERSION, observations.FORMAT_VERSION)
    assert folder.with_name(str(newest)).is_dir()


def test_every_key_of_a_config_keeps_its_value(folder):
    path = folder / "config.yaml"
    assert within(YAML(typ="safe").load(path), Config.load(path).model_dump(mode="json"))


def test_saved_observations_give_the_detections_that_they_gave(folder, tmp_path):
    assert run("refilter", folder, "--out", tmp_path) == 0
    assert within(read_lines(folder), read_lines(tmp_path))


def test_a_recorded_topic_gives_the_detections_that_it_gave(folder, tmp_path):
    assert run("refilter", folder / "observations.mcap", "--out", tmp_path) == 0
    for stored, read in zip(read_lines(folder), read_lines(tmp_path), strict=True):
        assert within(stored | {"problem": None}, read)


def test_pedestrian_and_question_bundles_score_a_frame(folder, street, tmp_path):
    settings = {
        "cameras": {"front": {"bundle": folder / "pedestrians.bundle", "horizon": 0.5}},
        "watch": {"things": "a giraffe", "bundle": folder / "questions.bundle"},
    }
    with Detector(Config.load(config_file(tmp_path, **settings))) as detector:
        result = detector.detect(street, 0)
    with ZipFile(folder / "pedestrians.bundle") as stored:
        manifest = detector.fusion.bundle.manifest.model_dump(mode="json")
        assert within(json.loads(stored.read("manifest.json")), manifest)
    assert all(0 < each.score.p_pedestrian < 1 for each in result.verdicts)
    assert 0 < result.sightings[0].p_present < 0.5


def test_a_caption_bundle_scores_a_description(folder, describer, caption):
    bundle = CaptionBundle.load(describer.captioner.model, folder / "captions.bundle")
    chances = bundle.p_hallucination(caption)
    assert len(chances) == len(caption.names) > 0
    assert 0 < chances.min() <= chances.max() < 1


@pytest.fixture(scope="module")
def caption(describer, portrait):
    return describer.captioner.caption(describer.captioner.encode(portrait), "greedy")
