import math

import numpy as np
import pytest

from metatoken_node.camera.ground import Ground
from metatoken_node.camera.lens import Lens
from metatoken_node.config import CameraConfig
from metatoken_node.types import Box, Pedestrian

SIZE = 1280, 720
PINHOLE = Lens.pinhole(Box(0, 0, *SIZE), 800, 800, 640, 360)


def box_at(ahead_m, left_m, pitch_deg, k1=0.0, tall_m=1.7, wide_m=0.65, hidden_m=0):
    """Of someone who stands, from a camera 1.5 m high."""
    pitch, points = math.radians(pitch_deg), []
    for drop_m in (1.5 - tall_m, 1.5 - hidden_m):
        depth = ahead_m * math.cos(pitch) + drop_m * math.sin(pitch)
        flat = np.array([-left_m, drop_m * math.cos(pitch) - ahead_m * math.sin(pitch)]) / depth
        points.append(800 * flat * (1 + k1 * flat @ flat) + (640, 360))
    (_, top), (x, bottom) = points
    return Box(x - 400 * wide_m / ahead_m, top, x + 400 * wide_m / ahead_m, bottom)


def placed(ground, box):
    return ground.placed(Pedestrian(box, 1), Box(0, 0, *ground.lens.size))


@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize(("pitch_deg", "k1"), [(0, 0), (6, 0), (-3, -0.2)])
def test_a_box_gives_back_where_the_person_stands(pitch_deg, k1, upside_down):
    lens = Lens.pinhole(Box(0, 0, *SIZE), 800, 800, 640, 360, (k1, 0, 0, 0, 0))
    camera = CameraConfig(pitch_deg=pitch_deg, height_m=1.5, upside_down=upside_down)
    box = box_at(12, 3, pitch_deg, k1)
    person = placed(Ground.of(camera, lens, SIZE), box.turned(*SIZE) if upside_down else box)
    assert person.position == pytest.approx((12, 3), abs=0.02)


def test_a_horizon_stands_in_for_the_pitch_at_any_resolution():
    camera = CameraConfig(horizon=0.5 - 800 * math.tan(math.radians(6)) / 720, height_m=1.5)
    half = Box(*(edge / 2 for edge in box_at(12, -3, 6)))
    assert placed(Ground.of(camera, PINHOLE, (640, 360)), half).position == pytest.approx(
        (12, -3), abs=0.02
    )


def test_someone_up_a_hill_is_placed_by_their_height_and_a_little_nearer():
    ground = Ground.of(CameraConfig(pitch_deg=0, height_m=1.5), PINHOLE, SIZE)
    person = placed(ground, Box(627, 280, 653, 348))
    assert 17 < person.position.ahead_m <= 20 < person.range_m[1]


@pytest.mark.parametrize(
    "shape",
    [
        {"tall_m": 1.1, "wide_m": 0.45},
        {"tall_m": 0.45, "wide_m": 1.7},
        {"hidden_m": 1.0, "wide_m": 0.55},
        {"pitch_deg": 2},
        {"pitch_deg": -2},
    ],
    ids=["a child", "lying", "behind a car", "uphill", "downhill"],
)
@pytest.mark.parametrize("ahead_m", [5, 8])
def test_nobody_is_placed_30_percent_too_far_or_nearer_than_their_range(shape, ahead_m):
    ground = Ground.of(CameraConfig(pitch_deg=0, height_m=1.5), PINHOLE, SIZE)
    person = placed(ground, box_at(ahead_m, 0, **{"pitch_deg": 0} | shape))
    assert person.position.ahead_m == pytest.approx(ahead_m, rel=0.3)
    assert person.range_m[0] <= ahead_m


def test_a_faint_box_is_taken_to_miss_part_of_the_person():
    ground = Ground.of(CameraConfig(pitch_deg=0, height_m=1.5), PINHOLE, SIZE)
    short = box_at(20, 0, 0, tall_m=1.6, hidden_m=0.25, wide_m=0.55)
    sure, faint = (ground.placed(Pedestrian(short, each), Box(0, 0, *SIZE)) for each in (1, 0.3))
    assert sure.position.ahead_m > 23
    assert faint.position.ahead_m == pytest.approx(20, rel=0.1)


def test_someone_whose_feet_are_out_of_the_picture_is_not_placed_at_its_edge():
    ground = Ground.of(CameraConfig(pitch_deg=0, height_m=1.5), PINHOLE, SIZE)
    person = placed(ground, box_at(1.5, 0, 0, wide_m=0.55)._replace(bottom=720))
    assert person.range_m[0] < 1.5 < person.range_m[1] < 3.3


@pytest.mark.parametrize(
    ("camera", "lens"),
    [
        ({"pitch_deg": 0}, PINHOLE),
        ({"height_m": 1}, PINHOLE),
        ({"horizon": 0.5, "height_m": 1}, None),
    ],
)
def test_nobody_is_placed_without_a_whole_calibration(camera, lens):
    assert Ground.of(CameraConfig(**camera), lens, SIZE) is None


def test_the_range_of_clear_ends_where_someone_is_5_percent_tall():
    ground = Ground.of(CameraConfig(pitch_deg=0, height_m=1.5), PINHOLE, SIZE)
    assert ground.clear_ranges(1.0) == {"adult": "0.5 to 38 m", "child": "1.5 to 24 m"}
