from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import THRESHOLDS, observation

from metatoken_node import Config, MetaTokenError
from metatoken_node.camera.shapes import area_in, holds, touches
from metatoken_node.camera.view import Camera
from metatoken_node.config import CameraConfig
from metatoken_node.messages import json_form
from metatoken_node.messages.reading import read_observation
from metatoken_node.outputs.observations import observation_line
from metatoken_node.outputs.steps import Step
from metatoken_node.recordings import open_recording
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.types import Box, Pedestrian, State

LANE = {"width_m": 3, "length_m": 20}
METRIC = {"horizon": 0.5, "hfov_deg": 90, "height_m": 1.5}


def regions(**settings):
    camera = Config.of({"cameras": {"front": settings}}).camera()
    view = Camera("", camera, configured_lens(camera)).view(np.zeros((480, 640, 3), np.uint8), 0)
    return view.recorded_regions


def person(ahead_m, left_m):
    """By the pinhole's own equations, for METRIC."""
    x, scale = 320 - 320 * left_m / ahead_m, 320 / ahead_m
    return Box(x - 0.25 * scale, 240 - 0.2 * scale, x + 0.25 * scale, 240 + 1.5 * scale)


def test_a_share_of_a_box_is_what_counting_pixels_gives():
    [region] = regions(horizon=0.1, regions={"a": [(0.1, 0.9), (0.5, 0.1), (0.9, 0.9), (0.5, 0.6)]})
    mask, random = np.zeros((480, 640), np.uint8), np.random.default_rng(0)
    cv2.fillPoly(mask, [np.array(region.outline)], 1)
    corners = random.integers(0, (540, 380), (200, 2))
    boxes = np.c_[corners, corners + random.integers(30, 100, (200, 2))]
    counted = [mask[Box(*each).window()].mean() for each in boxes]
    assert area_in(boxes, region) == pytest.approx(counted, abs=0.04)


@pytest.mark.parametrize("upside_down", [False, True])
def test_a_corridor_holds_those_who_stand_in_it(upside_down):
    *usual, lane = regions(**METRIC, upside_down=upside_down, extra_regions={"lane": LANE})
    assert [each.name for each in usual] == ["far_left", "far_right", "close_left", "close_right"]

    def seen(*place):
        return person(*place).turned(640, 480) if upside_down else person(*place)

    assert all(holds(lane, seen(*each)) for each in [(3, 0), (10, 1.3), (18, -1.2)])
    assert not any(touches(lane, seen(*each)) for each in [(5, 2), (10, -2), (25, 0)])


@pytest.mark.parametrize(
    "written",
    [
        "0.4,0.5 0.6,0.5 1,1 0,1",
        [0.4, 0.5, 0.6, 0.5, 1, 1, 0, 1],
        "(0.4, .5), (0.6, .5), (1, 1), (0, 1)",
    ],
)
def test_a_polygon_may_be_text_or_a_flat_list(written):
    pairs = [[0.4, 0.5], [0.6, 0.5], [1, 1], [0, 1]]
    assert regions(regions={"a": written}) == regions(regions={"a": pairs})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"regions": {"a": [0, 0.5, 1, 1, 1, 0.5, 0, 1]}}, "regions.a: has sides that cross"),
        ({"regions": {"a": "0,5 0,5 1 1"}}, "less than or equal to 1"),
        ({"regions": {"a": [0, 0, 1, 0, 0.5, 0.1]}}, "no area in the watched rows"),
        ({"regions": {"a": {"width_m": 3}}}, "regions.a.length_m is missing"),
        ({"regions": {"a": LANE}, "horizon": 0.5}, "a is in metres, which needs height_m"),
        ({"extra_regions": {"far_left": [0, 0, 1, 1]}}, "far_left is one of regions already"),
    ],
)
def test_a_region_that_cannot_be_is_named(settings, cause):
    with pytest.raises(MetaTokenError, match=cause):
        regions(**settings)


def test_an_outline_is_saved_with_its_observation():
    own = regions(**METRIC, upside_down=True, extra_regions={"lane": LANE})
    scores, thresholds = (
        (*observation().scores, observation().scores[0]),
        {each.name: THRESHOLDS for each in own},
    )
    seen = replace(
        observation(), regions=own, scores=scores, thresholds=thresholds, upside_down=True
    )
    line = json_form.parse(observation_line(Step(0, 0, seen, None)).encode())
    assert read_observation(line.observation).regions == own


def test_a_field_of_view_gives_distances():
    camera = CameraConfig(**METRIC)
    view = Camera("", camera, configured_lens(camera)).view(np.zeros((480, 640, 3), np.uint8), 0)
    placed = view.ground.placed(Pedestrian(person(10, 2), 1), Box(0, 0, 640, 480))
    assert placed.position == pytest.approx((10, 2), rel=0.05)


def test_a_polygon_minds_only_its_own_people_and_leaves_the_four_as_they_were(data, detector_for):
    frame = list(open_recording(data / "driving" / "jaad-0044"))[31]
    [label] = frame.labels
    x, y = (label.box.left + label.box.right) / 2 / 1280, label.box.bottom / 720
    shapes = {
        "under": [(x - 0.04, y - 0.02), (x + 0.04, y - 0.02), (x, y + 0.1)],
        "around": [(x + 0.1, 0.55), (1, 0.55), (1, 0.82), (x - 0.1, 0.82), (x + 0.1, 0.78)],
    }
    *four, under, around = detector_for(0.6, extra_regions=shapes).detect(frame.image, 0).verdicts
    assert tuple(four) == detector_for(0.6).detect(frame.image, 0).verdicts
    assert around.region.box.overlap(label.box) > 0
    assert under.state is State.PEDESTRIAN
    assert around.score.p_pedestrian < 0.1
