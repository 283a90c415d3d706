import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import ROOT

from metatoken_node import MetaTokenError
from metatoken_node.camera.lens import Lens, frame_camera, ground_curve, horizon_curve
from metatoken_node.config import CameraConfig
from metatoken_node.recordings.camera_files import read_camera_file
from metatoken_node.types import Box

K = (800.0, 0, 640, 0, 800, 340, 0, 0, 1)
P = (700.0, 0, 640, 0, 0, 700, 380, 0, 0, 0, 1, 0)
PINHOLE = Lens(Box(0, 0, 1280, 720), "plumb_bob", (0,) * 5, K, tuple(np.eye(3).flat), P)
TAN_5 = math.tan(math.radians(5))


def rows(lens, size=(1280, 720), **settings):
    return frame_camera(CameraConfig(**settings), lens, *size).horizon_rows


def test_looking_down_raises_the_horizon():
    assert rows(PINHOLE, pitch_deg=5) == pytest.approx([(340 - 800 * TAN_5) / 720] * 2)


def test_a_rectified_topic_uses_the_projection_and_no_distortion():
    bent = replace(PINHOLE, distortion=(-0.3, 0.1, 0, 0, 0))
    assert rows(bent, pitch_deg=5, rectified=True) == pytest.approx([(380 - 700 * TAN_5) / 720] * 2)


def test_upside_down_rows_count_from_the_upright_top():
    expected = (720 - 340 - 800 * TAN_5) / 720
    assert rows(PINHOLE, pitch_deg=5, upside_down=True) == pytest.approx([expected] * 2)


def test_binning_and_a_window_on_the_sensor_are_honoured():
    window = replace(PINHOLE, window=Box(0, 200, 1280, 600))
    assert rows(window, (640, 200), pitch_deg=0) == pytest.approx([140 / 400] * 2)


def test_the_parameter_wins_and_a_lens_alone_assumes_nothing():
    assert rows(PINHOLE, pitch_deg=5, horizon=0.7) == (0.7, 0.7)
    assert rows(PINHOLE) is None
    assert rows(None, pitch_deg=5) is None


@pytest.mark.parametrize(
    ("model", "distortion"),
    [
        ("plumb_bob", (-0.2, 0.05, 0.001, 0.001, 0)),
        ("rational_polynomial", (0.1, 0.01, 0, 0, 0, 0.3, 0.02, 0)),
        ("equidistant", (0.02, -0.01, 0, 0)),
    ],
)
def test_a_bent_horizon_undistorts_to_a_straight_one_and_the_far_band_holds_it(model, distortion):
    lens, camera = replace(PINHOLE, model=model, distortion=distortion), CameraConfig(pitch_deg=12)
    curve = horizon_curve(camera, lens)
    undistort = cv2.fisheye.undistortPoints if model == "equidistant" else cv2.undistortPoints
    rays = undistort((curve * (1280, 720))[:, None], np.reshape(K, (3, 3)), np.array(distortion))
    assert rays[:, 0, 1] == pytest.approx(-math.tan(math.radians(12)), abs=1e-3)
    assert np.ptp(curve[:, 0]) > 0.98
    highest, lowest = rows(lens, pitch_deg=12)
    assert lowest - highest > 0.02


def test_a_polynomial_that_turns_round_does_not_bend_the_horizon_back():
    lens = replace(PINHOLE, distortion=(-0.4, 0, 0, 0, 0))
    assert np.all(np.diff(horizon_curve(CameraConfig(pitch_deg=5), lens)[:, 0]) >= 0)


def test_the_road_ahead_lies_where_height_and_distance_put_it():
    ring = ground_curve(CameraConfig(pitch_deg=0), PINHOLE, math.atan2(1.5, 10))
    assert ring[:, 1].min() * 720 == pytest.approx(340 + 800 * 1.5 / 10)


@pytest.mark.parametrize(
    ("lens", "size", "pitch", "named"),
    [
        (PINHOLE, (640, 480), 0, "calibrated at 1280x720"),
        (PINHOLE, (1280, 720), 40, "out of view"),
        (replace(PINHOLE, model="kannala", distortion=(1,)), (1280, 720), 0, "kannala"),
    ],
)
def test_a_calibration_that_does_not_fit_is_named(lens, size, pitch, named):
    with pytest.raises(MetaTokenError, match=named):
        rows(lens, size, pitch_deg=pitch)


def test_a_nan_in_a_calibration_is_refused():
    with pytest.raises(MetaTokenError, match="not finite"):
        replace(PINHOLE, distortion=(math.nan,) * 5)


def test_the_example_calibration_reads():
    assert read_camera_file(ROOT / "calibration" / "example_camera.yaml").window == (
        0,
        0,
        1280,
        720,
    )


@pytest.mark.parametrize(
    ("name", "fx", "cy"),
    [
        ("camera_info_manager", 1168.68, 252.247),
        ("usb_cam", 438.783, 243.738),
        ("ost", 913.835, 356.335),
    ],
)
def test_real_calibration_files_give_their_values(data, name, fx, cy):
    lens = read_camera_file(data / "formats" / "camera_info" / f"{name}.yaml")
    assert (lens.intrinsics[0], lens.intrinsics[5]) == pytest.approx((fx, cy), abs=0.01)
