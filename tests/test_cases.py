"""Scenes that a pedestrian detector must get right, on the shipped bundle."""

from itertools import islice

import numpy as np
import pytest
from scenes import noisy

from metatoken_node import State
from metatoken_node.camera.mosaic import resized
from metatoken_node.camera.overlap import iou
from metatoken_node.camera.shapes import holds
from metatoken_node.recordings import open_recording
from metatoken_node.recordings.images import read_image
from metatoken_node.training.cut_outs import cut_outs
from metatoken_node.training.photos import read_photos
from metatoken_node.types import Box


def frame(data, drive, number):
    return next(islice(open_recording(data / "driving" / drive), number, None))


@pytest.fixture(scope="module")
def strangers(data):
    """From photos that no bundle is fitted on. The sharpest, since they are shown large."""
    return cut_outs(read_photos(data / "coco", 5, "held"))[-6:]


@pytest.fixture(scope="module")
def empty_road(data):
    road = frame(data, "waymo-1005081002024129653", 0)
    assert all(each.box.bottom < 400 for each in road.labels)
    return road.image


def pasted(image, cut_out, box):
    shown = Box(*np.clip(box, 0, image.shape[1::-1] * 2).tolist())
    person = resized(np.ascontiguousarray(cut_out), box.width, box.height)
    person = person[Box(*np.subtract(shown, box[:2] * 2)).window()]
    opacity, image = person[..., 3:] / 255, image.copy()
    image[shown.window()] = person[..., :3] * opacity + image[shown.window()] * (1 - opacity)
    return image, shown


def states_at(box, result):
    return {each.state for each in result.verdicts if holds(each.region, box)}


def test_the_close_pedestrian_who_leaves_by_the_dark_edge_is_never_clear(data, detector_for):
    detector = detector_for(0.73)
    for each in islice(open_recording(data / "driving" / "jaad-0304"), 28, 35):
        tallest = max((label.box for label in each.labels), key=lambda box: box.height)
        states = states_at(tallest, detector.detect(each.image, each.stamp_ns))
        assert states
        assert State.CLEAR not in states


def test_someone_lying_on_the_road_is_reported(detector_for, empty_road, strangers):
    found = []
    for turns, cut_out in enumerate(strangers):
        lying = np.rot90(cut_out, 2 * turns + 1)
        image, box = pasted(
            empty_road, lying, Box(200, 580 - 240 * len(lying) // len(cut_out), 440, 580)
        )
        found.append(states_at(box, detector_for().detect(image, 0)))
    assert {State.CLEAR} not in found
    assert sum(State.PEDESTRIAN in each for each in found) >= len(found) / 2


def test_legs_that_fill_the_picture_are_reported(detector_for, empty_road, strangers):
    found = []
    for cut_out in strangers:
        width = 1200 * cut_out.shape[1] // len(cut_out)
        image, box = pasted(empty_road, cut_out, Box(20, -520, 20 + width, 680))
        detector = detector_for()
        first = states_at(box, detector.detect(image, 0))
        # A weak yes waits for a second frame.
        found.append(first | states_at(box, detector.detect(noisy(image, 2), 10**8)))
    assert not any(State.CLEAR in each for each in found)
    assert sum(State.PEDESTRIAN in each for each in found) >= len(found) / 2


def test_a_driver_behind_a_windscreen_is_no_pedestrian(data, detector_for):
    occupants = 0
    for drive, number, horizon in (("jaad-0209", 48, 0.62), ("jaad-0027", 15, 0.68)):
        detector = detector_for(horizon)
        result = detector.detect(frame(data, drive, number).image, 0)
        for driver in (
            each for each in detector.observation.objects if each.category == "occupant"
        ):
            occupants += 1
            assert not any(iou(driver.box, each.box) > 0.5 for each in result.pedestrians)
    assert occupants


def test_a_pedestrian_beyond_our_own_bonnet_is_no_driver(data, detector_for):
    """The detector boxes the bonnet and the road above it as one car."""
    seen, detector = frame(data, "jaad-0050", 24), detector_for(0.65)
    result = detector.detect(seen.image, 0)
    walker = max(
        (each.box for each in seen.labels if each.box.left > 300), key=lambda box: box.height
    )
    assert max(each.score for each in result.pedestrians if iou(walker, each.box) > 0.5) > 0.5


def test_someone_outside_every_region_still_has_a_box(data, detector_for):
    seen = frame(data, "jaad-0044", 45)
    result = detector_for(0.6, regions={"kerb": [0, 0.5, 0.3, 1]}).detect(seen.image, 0)
    assert result.verdicts[0].state is not State.PEDESTRIAN
    assert max(iou(seen.labels[0].box, each.box) for each in result.pedestrians) > 0.5


def test_a_sure_box_raises_the_alarm_in_a_region_that_is_otherwise_blind(data, detector_for):
    image = read_image(data / "driving" / "jaad-0044" / "frames" / "000060.jpg").copy()
    [walker] = (each.box for each in frame(data, "jaad-0044", 60).labels if each.box.height > 100)
    lit = walker.grown(25).window()
    dark = np.zeros_like(image)
    dark[lit] = image[lit]
    result = detector_for(0.6).detect(dark, 0)
    assert State.PEDESTRIAN in states_at(walker, result)
    assert State.CLEAR not in {each.state for each in result.verdicts}
