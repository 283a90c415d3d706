import math

import numpy as np
import pytest

from metatoken_node.camera.ground import Ground
from metatoken_node.camera.lens import Lens
from metatoken_node.config import CameraConfig
from metatoken_node.types import Box

SIZE = 1280, 720
PINHOLE = Lens.pinhole(Box(0, 0, *SIZE), 800, 800, 640, 360)


def box_at(ahead_m, left_m, pitch_deg, k1=0.0):
    """Of someone 1.7 m tall, from a camera 1.5 m high."""
    pitch, points = math.radians(pitch_deg), []
    for drop_m in (-0.2, 1.5):
        depth = ahead_m * math.cos(pitch) + drop_m * math.sin(pitch)
        flat = np.array([-left_m, drop_m * math.cos(pitch) - ahead_m * math.sin(pitch)]) / depth
        points.append(800 * flat * (1 + k1 * flat @ flat) + (640, 360))
    (_, top), (x, bottom) = points
    return Box(x - 10, top, x + 10, bottom)


@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize(("pitch_deg", "k1"), [(0, 0), (6, 0), (-3, -0.2)])
def test_a_box_gives_back_where_the_person_stands(pitch_deg, k1, upside_down):
    lens = Lens.pinhole(Box(0, 0, *SIZE), 800, 800, 640, 360, (k1, 0, 0, 0, 0))
    camera = CameraConfig(pitch_deg=pitch_deg, height_m=1.5, upside_down=upside_down)
    box = box_at(12, 3, pitch_deg, k1)
    placed = Ground.of(camera, lens, SIZE).position(box.turned(*SIZE) if upside_down else box)
    assert placed == pytest.approx((12, 3), abs=0.02)


def test_a_horizon_stands_in_for_the_pitch_at_any_resolution():
    camera = CameraConfig(horizon=0.5 - 800 * math.tan(math.radians(6)) / 720, height_m=1.5)
    half = Box(*(edge / 2 for edge in box_at(12, -3, 6)))
    assert Ground.of(camera, PINHOLE, (640, 360)).position(half) == pytest.approx(
        (12, -3), abs=0.02
    )


def test_someone_up_a_hill_is_placed_by_their_height():
    ground = Ground.of(CameraConfig(pitch_deg=0, height_m=1.5), PINHOLE, SIZE)
    assert ground.position(Box(630, 280, 650, 348)).ahead_m == pytest.approx(20)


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


def test_the_validated_range_ends_where_someone_is_5_percent_tall():
    ground = Ground.of(CameraConfig(pitch_deg=0, height_m=1.5), PINHOLE, SIZE)
    assert ground.clear_ranges(1.0) == {"adult": "0.5 to 38 m", "child": "1.5 to 24 m"}
