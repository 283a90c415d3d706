"""label, calibrate and evaluate, which share one cache of the model's outputs."""

import json
import zipfile

import numpy as np
import pytest
from containers import write_preper
from scenes import FEW, config_file, excerpt, few_drives, run

from metatoken_node.camera.overlap import iou
from metatoken_node.config import CameraConfig
from metatoken_node.recordings import Selection, open_recording
from metatoken_node.sources.vlm.encoder import OnnxEncoder
from metatoken_node.training.faults import FITTED
from metatoken_node.training.labels import read_drives
from metatoken_node.training.proposals import varied_frames

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def drives(data, own_outputs, tmp_path_factory):
    return few_drives(data, tmp_path_factory.mktemp("drives"))


def manifest(bundle):
    return json.loads(zipfile.ZipFile(bundle).read("manifest.json"))


def figures(capsys, *arguments):
    capsys.readouterr()
    assert run("evaluate", *arguments, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_evaluate_prints_every_table_and_plots_then_runs_from_the_cache(
    drives, tmp_path, monkeypatch, capsys
):
    assert run("evaluate", *drives, "--tables", "all", "--plots", tmp_path) == 0
    printed = capsys.readouterr().out
    for row in (
        "full image",
        "BO3",
        "THV-2",
        "15 regions, plausibility",
        "random: THV",
        "refusal",
        "MetaToken alone",
        "AP50",
    ):
        assert row in printed
    assert {each.name for each in tmp_path.iterdir()} == {"precision_recall.png", "reliability.png"}
    monkeypatch.setattr(OnnxEncoder, "encode", lambda *_: pytest.fail("the model ran again"))
    methods = figures(capsys, *drives)["methods"]
    assert methods["both, with filters"]["f1"]["value"] > methods["position only"]["f1"]["value"]


def test_faults_spoils_a_plain_pedestrian_in_every_way(drives, tmp_path, capsys):
    config = config_file(tmp_path, sources=["boxes"])
    rows = figures(capsys, drives[1], "--faults", "--start", 2, "--config", config)["faults"]
    assert rows["unspoilt"]["reported"] == rows["mud"]["blind"] == 1
    assert rows["all that were fitted on"]["frames"] == len(FITTED)
    assert rows["all that were fitted on"]["clear"] <= 1
    assert run("evaluate", drives[0], "--faults", "--reference") == 1


def test_a_refit_gives_a_bundle_that_beats_not_looking(drives, tmp_path, capsys):
    assert run("calibrate", *drives, "--refit", "--out", tmp_path / "b", "--variations", 1) == 0
    methods = figures(capsys, *drives, "--bundle", tmp_path / "b")["methods"]
    assert methods["both"]["f1"]["value"] > methods["position only"]["f1"]["value"]
    assert manifest(tmp_path / "b")["fitted_on"] == [name for name, _ in FEW]


def test_few_drives_give_an_empirical_bundle_beside_the_shipped_one(drives, tmp_path, capsys):
    assert run("calibrate", *drives, "--out", tmp_path / "b") == 0
    printed = capsys.readouterr().out
    assert all(
        words in printed for words in ("far, earlier", "far, new", "A guarantee needs 49 drives")
    )
    assert manifest(tmp_path / "b")["miss_budget"]["guaranteed"] is False


def test_enough_drives_give_a_guarantee_unless_they_were_fitted_on(data, drives, tmp_path, capsys):
    others = [excerpt(data / "driving" / name, tmp_path / name[5:], frames) for name, frames in FEW]
    for chosen, is_guaranteed in ((drives, False), (others, True)):
        assert (
            run("calibrate", *chosen, "--out", tmp_path / "b", "--miss-budget", 0.5, "--overwrite")
            == 0
        )
        assert ("50.0% is guaranteed" in capsys.readouterr().out) is is_guaranteed
        assert manifest(tmp_path / "b")["miss_budget"]["guaranteed"] is is_guaranteed


def test_by_the_papers_recipe_this_model_finds_nobody(drives, capsys):
    row = figures(capsys, drives[1], "--start", 2, "--recipe", "paper")["paper_table_2"][
        "single region"
    ]
    assert (row["positives"] > 0, row["recall"]["value"]) == (True, 0)


def test_a_sample_passes_over_a_red_light(streets, tmp_path):
    recording = open_recording(
        write_preper(tmp_path, [streets[0]] * 60 + [each for each in streets for _ in range(3)])
    )
    chosen = np.array(sorted(varied_frames(recording, Selection(), 8)))
    assert (len(chosen), np.sum(chosen < 60)) == (8, 1)


@pytest.mark.parity
def test_label_exports_a_drive_with_detrs_boxes_marked_as_a_models(drives, tmp_path):
    assert [run("label", drives[1], "--out", tmp_path, "--frames", 1) for _ in range(2)] == [0, 1]
    [drive] = read_drives([tmp_path], CameraConfig())
    [frame] = drive.labelled_frames()
    [original] = (each for each in open_recording(drives[1]) if each.stamp_ns == frame.stamp_ns)
    assert (drive.title, drive.camera.horizon) == ("jaad-0044 (model-labelled)", 0.6)
    assert np.array_equal(frame.image, original.image)
    assert max(iou(ours.box, truth.box) for ours in frame.labels for truth in original.labels) > 0.6
