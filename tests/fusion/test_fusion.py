"""Two sources, one verdict, on a frame with one plain pedestrian in far_right."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scenes import ROOT, config_file, excerpt, read_lines, run

from metatoken_node import Config, Detector, MetaTokenError, Reason, State
from metatoken_node.fusion.fusion import Fusion
from metatoken_node.recordings.images import read_image
from metatoken_node.sources.models import Models

FIRST_BUNDLE = ROOT / "tests" / "formats" / "1" / "pedestrians.bundle"


@pytest.fixture(scope="module")
def image(data):
    return read_image(data / "driving" / "jaad-0044" / "frames" / "000030.jpg")


def states(result):
    return [(each.reason or each.state).value for each in result.verdicts]


def broken(*_):
    raise RuntimeError("out of memory")


@pytest.mark.parametrize(("source", "method"), [("boxes", "detect"), ("vlm", "ask_all")])
def test_if_one_source_fails_the_other_reports_pedestrians_and_nothing_is_clear(
    detector_for, models, image, monkeypatch, source, method
):
    detector = detector_for(0.6)
    monkeypatch.setattr(getattr(models, source), method, broken)
    result = detector.detect(image, 0)
    assert states(result) == ["fault", "pedestrian", "fault", "fault"]
    assert result.pedestrians[0].box.left > 640
    assert detector.observation.faults == (f"{source}: RuntimeError: out of memory",)
    assert (result.verdicts[1].score.answer is None) == (source == "vlm")
    monkeypatch.undo()
    assert "clear" in states(detector.detect(image[:, ::-1], 10**10))


def test_boxes_that_are_not_finite_are_a_failure(detector_for, models, image, monkeypatch):
    found = models.boxes.detect(image)
    spoilt = found._replace(chances=found.chances * np.nan)
    monkeypatch.setattr(models.boxes, "detect", lambda _: spoilt)
    assert states(detector_for(0.6).detect(image, 0)) == ["fault", "pedestrian", "fault", "fault"]


def test_if_both_fail_the_error_is_raised(detector_for, models, image, monkeypatch):
    monkeypatch.setattr(models.boxes, "detect", broken)
    monkeypatch.setattr(models.vlm, "ask_all", broken)
    with pytest.raises(RuntimeError, match="out of memory"):
        detector_for().detect(image, 0)


def test_evidence_may_come_late_out_of_order_and_from_another_process(detector_for, image):
    detector = detector_for(0.6)
    detector.detect(image, 5)
    view = detector.camera.view(image, 5)
    boxes, vlm = pickle.loads(pickle.dumps(list(detector.fusion.evidence_on(view).values())))
    fusion = Fusion(detector.fusion.bundle)
    assert set(fusion.observe(view).scores) == {Reason.STALE}
    for evidence in (replace(vlm, stamp_ns=6), boxes, replace(vlm, stamp_ns=4)):
        fusion.add(evidence)
    assert {each.unseen for each in fusion.observe(view).scores} == {Reason.STALE}
    fusion.add(vlm)
    assert fusion.observe(view).scores == detector.observation.scores


@pytest.mark.parametrize(("source", "other"), [("boxes", "vlm"), ("VLM", "boxes")])
def test_one_source_alone_loads_no_other(models, image, source, other):
    config = Config(sources=source)
    alone = Models(config)
    setattr(alone, source.lower(), getattr(models, source.lower()))
    result = Detector(config, horizon=0.6, models=alone).detect(image, 0)
    assert (result.verdicts[1].state, result.verdicts[2].state) == (State.PEDESTRIAN, State.CLEAR)
    assert other not in vars(alone)


def test_a_bundle_of_format_1_runs_the_language_model_alone(models):
    cameras = {"front": {"bundle": FIRST_BUNDLE}}
    assert Detector(Config(cameras=cameras), models=models).fusion.sources == ("vlm",)
    with pytest.raises(MetaTokenError, match="fitted without the source boxes"):
        Detector(Config(cameras=cameras, sources=["vlm", "boxes"]), models=models)


def test_the_boxes_alone_replay_refilter_and_evaluate(data, tmp_path, capsys):
    drive = excerpt(data / "driving" / "jaad-0044", tmp_path / "drive", [30, 31])
    settings = "--config", config_file(tmp_path, sources=["boxes"])
    assert run("replay", drive, *settings, "--out", tmp_path / "out") == 0
    region = read_lines(tmp_path / "out")[0]["regions"][1]
    assert (region["state"], region["answer"], region["p_hallucination"]) == (
        "pedestrian",
        None,
        None,
    )
    assert run("refilter", tmp_path / "out" / "bag", *settings, "--out", tmp_path) == 0
    assert read_lines(tmp_path) == read_lines(tmp_path / "out")
    assert run("evaluate", drive, *settings, "--reference") == 0
    assert "DETR-R50" in capsys.readouterr().out
    both = config_file(tmp_path, sources=["boxes", "vlm"])
    assert run("refilter", tmp_path / "out", "--config", both, "--out", tmp_path / "again") == 1


def test_the_other_road_classes_are_kept(detector_for, data):
    detector = detector_for(0.64)
    detector.detect(read_image(data / "driving" / "jaad-0004" / "frames" / "000000.jpg"), 0)
    assert (
        sum(each.category == "car" and each.score > 0.9 for each in detector.observation.objects)
        > 1
    )
