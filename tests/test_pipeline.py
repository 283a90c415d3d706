import time
from dataclasses import replace

import numpy as np
import pytest
from scenes import config_file, observed

from metatoken_node import Detector, MetaTokenError, Reason, State
from metatoken_node.camera.overlap import iou
from metatoken_node.config import Config
from metatoken_node.recordings import open_recording
from metatoken_node.recordings.images import read_image
from metatoken_node.sources.vlm.model import Request
from metatoken_node.sources.vlm.source import shown


@pytest.fixture(scope="module")
def output(model, detector_for, street):
    detector = detector_for()
    mosaic = shown(detector.camera.view(street, 0), model.layout)
    return model.ask_all([Request(mosaic, (), detector.fusion.bundle.evidence.guesser)])[0]


def test_a_pedestrian_lights_up_their_region_until_the_camera_freezes(data):
    image = read_image(data / "driving" / "jaad-0044" / "frames" / "000030.jpg")
    with Detector(horizon=0.6) as detector:
        first, second = detector.detect(image, 0), detector.detect(image, 10**9)
    found = [each.region for each in first.verdicts if each.state is State.PEDESTRIAN]
    assert [region.name for region in found] == ["far_right"]
    truth = list(open_recording(data / "driving" / "jaad-0044"))[30].labels
    assert max(iou(first.pedestrians[0].box, each.box) for each in truth) > 0.5
    assert [each.track_id for each in first.pedestrians] == [1]
    assert second.pedestrians == first.pedestrians  # A sure box is published whatever happens.
    assert first.verdicts[2].state is State.CLEAR
    assert {(each.state, each.reason) for each in second.verdicts} == {
        (State.UNKNOWN, Reason.STALE)
    }


def test_a_covered_half_is_blind_and_the_rest_is_scored(detector_for, street):
    image = street.copy()
    image[:, :280] = 0
    scores = observed(detector_for(), image).scores
    assert [score is Reason.BLIND for score in scores] == [True, False, True, False]


def test_an_upside_down_camera_scores_as_an_upright_one(detector_for, street):
    turned = detector_for(upside_down=True)
    image = street[::-1, ::-1]
    seen, upright = observed(turned, image), observed(detector_for(), street)
    assert [each.p_pedestrian for each in seen.scores] == pytest.approx(
        [each.p_pedestrian for each in upright.scores], abs=0.1
    )
    assert iou(seen.people[0].box.turned(640, 272), upright.people[0].box) > 0.7
    assert seen.regions[2].name == "close_left"
    assert seen.regions[2].box == (320, 0, 640, 272 - 169)


@pytest.mark.parametrize("part", ["patches", "logits", "image_attention", "hidden"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_output_leaves_the_boxes_to_report_and_nothing_clear(
    model, detector_for, street, output, monkeypatch, part, value
):
    owner = output if part == "patches" else output.predictions[1]
    spoilt = getattr(owner, part).copy()
    spoilt.flat[3] = value
    monkeypatch.setitem(vars(owner), part, spoilt)
    monkeypatch.setattr(model, "ask_all", lambda _: [output])
    verdicts = detector_for().detect(street, 0).verdicts
    assert {(each.state, each.reason) for each in verdicts} == {
        (State.PEDESTRIAN, None),
        (State.UNKNOWN, Reason.FAULT),
    }


def test_a_reply_that_is_neither_yes_nor_no_is_a_refusal(
    model, detector_for, street, output, monkeypatch
):
    logits = output.predictions[0].logits.copy()
    logits[model.vocabulary.tokenize(" Sorry")[0]] = logits.max() + 1
    predictions = [replace(output.predictions[0], logits=logits), *output.predictions[1:]]
    monkeypatch.setattr(model, "ask_all", lambda _: [replace(output, predictions=predictions)])
    scores = observed(detector_for(), street).scores
    assert [score.unseen for score in scores] == [Reason.REFUSED, None, None, None]
    assert scores[0].answer is None


@pytest.mark.parametrize(
    ("image", "named"),
    [
        (None, "NoneType"),
        (np.zeros((100, 100, 3), np.float32), "float32"),
        (np.zeros((100, 100), np.uint8), r"\(100, 100\)"),
        (np.zeros((10, 100, 3), np.uint8), "100x10"),
        (np.broadcast_to(np.uint8(0), (9000, 9000, 3)), "8192"),
    ],
)
def test_an_unusable_array_is_refused_by_name(detector_for, image, named):
    with pytest.raises(MetaTokenError, match=named):
        detector_for().detect(image, 0)


@pytest.mark.parametrize(
    ("regions", "count", "occupied"),
    [("grid", 15, "far_"), ({"kerb": [0.5, 0, 1, 0.8], "lane": [0.3, 0.8, 0.6, 1]}, 2, "kerb")],
)
def test_other_regions_find_the_pedestrian_and_clear_the_road(data, regions, count, occupied):
    image = read_image(data / "driving" / "jaad-0044" / "frames" / "000030.jpg")
    with Detector(Config(cameras={"front": {"regions": regions}}), horizon=0.6) as detector:
        assert len(detector.lose_frame(0).verdicts) == count
        result = detector.detect(image, 1)
    found = [each.region for each in result.verdicts if each.state is State.PEDESTRIAN]
    assert found
    assert all(each.name.startswith(occupied) and each.box.top == 324 for each in found)
    assert sum(each.state is State.CLEAR for each in result.verdicts) >= count // 2


@pytest.mark.parametrize("level", [0, 120, 255])
def test_a_cover_over_one_cell_blinds_it_though_its_region_sees(detector_for, street, level):
    image = street.copy()
    image[:169, 512:] = level
    seen = observed(detector_for(regions="grid"), image)
    assert [each is Reason.BLIND for each in seen.scores[3:5]] == [False, True]


def test_a_region_outside_the_watched_rows_is_refused(detector_for, street):
    with pytest.raises(MetaTokenError, match="the region sky lies outside"):
        detector_for(regions={"sky": [0, 0, 1, 0.2]}).detect(street, 0)


def test_a_config_may_be_given_by_its_path(tmp_path):
    path = config_file(tmp_path, cameras={"rear": {"horizon": 0.4}})
    with Detector(str(path)) as detector:
        assert detector.camera.config.horizon == 0.4
        with pytest.raises(MetaTokenError, match=r"time\.time_ns"):
            detector.detect(np.zeros((64, 64, 3), np.uint8), time.time())
    with pytest.raises(MetaTokenError, match="config: top level"):
        Detector(0.55)
