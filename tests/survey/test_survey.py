import json
from dataclasses import replace

import numpy as np
import pytest
from scenes import observation, read_lines, run, save_images

from metatoken_node import Config, MetaTokenError
from metatoken_node.config import CameraConfig
from metatoken_node.recordings import open_recording
from metatoken_node.survey.bonnet import bonnet_row
from metatoken_node.survey.drift import Drift
from metatoken_node.survey.horizon import estimated, standing
from metatoken_node.survey.mounting import surveyed
from metatoken_node.types import Box, RoadObject

WHOLE, SIZE = Box(0, 0, 640, 480), (640, 480)


def cars(random, horizon, height_m=1.5, count=3):
    found = []
    for tall in random.uniform(0.03, 0.2, count):
        feet = horizon + tall * height_m / random.normal(1.6, 0.1) + random.normal(0, 0.005)
        left = random.uniform(10, 400)
        found.append(
            RoadObject("car", Box(left, (feet - tall) * 480, left + 900 * tall, feet * 480), 0.99)
        )
    return found


@pytest.mark.parametrize(("horizon", "height_m"), [(0.3, 2.4), (0.5, 2.1), (0.7, 1.2), (0.55, 0.7)])
def test_the_horizon_and_the_height_are_found_in_spite_of_stray_boxes(horizon, height_m):
    random = np.random.default_rng(0)
    frames = [
        cars(random, horizon, height_m) + cars(random, random.uniform(0.2, 0.7), count=at % 2)
        for at in range(30)
    ]
    found = estimated([standing(each, WHOLE, SIZE) for each in frames])
    assert found.is_sure
    assert found.horizon == pytest.approx(horizon, abs=0.015)
    assert found.height_m == pytest.approx(height_m, abs=found.height_error_m)


def test_neither_one_scene_repeated_nor_two_that_differ_settle_it():
    random = np.random.default_rng(0)
    assert estimated([standing(cars(random, 0.5), WHOLE, SIZE)] * 30) is None
    frames = [standing(cars(random, each), WHOLE, SIZE) for each in [0.42] * 15 + [0.58] * 15]
    assert not estimated(frames).is_sure


def test_a_bonnet_is_an_edge_that_stays_while_the_street_moves():
    street = list(np.random.default_rng(0).integers(60, 120, (12, 128, 128), np.uint8))
    assert bonnet_row(street, 0.5) == 1
    for each in street:
        each[104:] = 200
    assert bonnet_row(street, 0.5) == 0.81
    assert bonnet_row(street[:1] * 12, 0.5) is None


@pytest.mark.parametrize("upside_down", [False, True])
def test_drift_is_told_once_the_camera_has_slipped(upside_down):
    random, drift = np.random.default_rng(0), Drift()
    for second in range(200):
        found = cars(random, 0.5 if second < 60 else 0.6)
        if upside_down:
            found = [each._replace(box=each.box.turned(*SIZE)) for each in found]
        seen = replace(observation(), objects=found, box_source="boxes", upside_down=upside_down)
        drift.note(seen, second * 10**9)
        assert second >= 60 or not drift.warning
    assert "seems to be at 0.60, not 0.50" in drift.warning


@pytest.fixture(scope="module")
def frames(data):
    """Its horizon is at 0.61, and its bonnet at about 0.82."""
    return [
        each.image[::2, ::2] for each in list(open_recording(data / "driving" / "jaad-0045"))[::8]
    ]


@pytest.mark.slow
def test_a_survey_writes_a_config_that_gives_distances(frames, tmp_path, capsys):
    drive = save_images(tmp_path / "drive", [each[::-1, ::-1] for each in frames])
    assert run("survey", drive, "--hfov", 110, "--json", "--out", tmp_path) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["horizon"], found["bonnet"]) == pytest.approx((0.61, 0.82), abs=0.03)
    assert (found["orientation"], found["bundle_suits"]) == ("upside_down", True)
    assert 1 < found["height_m"] < 1.7
    assert -15 < found["pitch_deg"] < -5
    config = tmp_path / "config.yaml"
    assert run("replay", drive, "--config", config, "--end", 1, "--out", tmp_path / "out") == 0
    [line] = read_lines(tmp_path / "out")
    assert line["horizon"] == found["horizon"]
    assert all(2 < each["distance_m"] < 60 for each in line["pedestrians"]) and line["pedestrians"]


def test_a_run_without_a_horizon_finds_one(frames, models, tmp_path):
    config = surveyed(Config(), open_recording(save_images(tmp_path, frames), fps=1), models)
    assert config.camera() == CameraConfig(horizon=config.camera().horizon)
    assert config.camera().horizon == pytest.approx(0.61, abs=0.03)


def test_a_camera_on_its_side_is_refused(frames, models, tmp_path):
    recording = open_recording(
        save_images(tmp_path, [np.rot90(each) for each in frames[:2]]), fps=1
    )
    with pytest.raises(MetaTokenError, match=r"on its side.*pictures clockwise"):
        surveyed(Config(), recording, models)
