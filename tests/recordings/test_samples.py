"""Files that other tools wrote, against their documented values."""

from collections import Counter

import pytest

from metatoken_node import MetaTokenError
from metatoken_node.camera.ground import Ground
from metatoken_node.camera.lens import frame_camera
from metatoken_node.config import CameraConfig
from metatoken_node.recordings import open_recording
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.types import Box, Pedestrian


def focus(lens):
    return [lens.intrinsics[index] for index in (0, 4, 2, 5)]


def test_a_bag_with_unnormalised_stamps(data):
    recording = open_recording(data / "formats/ros2_bags/images.bag")
    assert recording.frame_id == "camera_optical_frame"
    assert [(each.stamp_ns, each.image[..., 0].tolist()) for each in recording] == [
        (second * 10**9, [[0, 128], [128, 255]]) for second in range(3)
    ]


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
@pytest.mark.parametrize(
    ("topic", "cause"), [("image", "but has 30"), ("compressed_image", "image")]
)
def test_bags_with_no_usable_image(data, storage, topic, cause):
    path = data / f"formats/ros2_bags/test_bag_{storage}"
    recording = open_recording(path, topic=f"/test/sensor_msgs/{topic}")
    assert focus(recording.lens) == [525, 525, 320, 240]
    assert recording.lens.distortion == (0.1, -0.2, 0.001, 0.002, 0)
    first, second = recording
    assert second.image is None
    with pytest.raises(MetaTokenError, match=f"message 0 on .*: .*{cause}"):
        first.read()


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("camera_info/camera_info_manager.yaml", [1168.68, 1169.01, 295.015, 252.247]),
        ("camera_info/usb_cam.yaml", [438.783, 437.303, 305.593, 243.738]),
        ("camera_info/ost.yaml", [913.835, 913.389, 633.409, 356.335]),
        ("kitti_tracking/calib/0016.txt", [707.0493, 707.0493, 604.0814, 180.5066]),
        ("waymo/v1_one_frame.tfrecord", [2044.508, 2044.508, 949.575, 633.242]),
    ],
)
def test_calibrations(data, file, expected):
    lens = configured_lens(CameraConfig(calibration=data / "formats" / file))
    assert focus(lens) == pytest.approx(expected, abs=1e-3)


def test_kitti(data):
    recording = open_recording(data / "formats/kitti_tracking")
    first, second = recording
    assert (second.stamp_ns - first.stamp_ns, first.image.shape) == (5 * 10**8, (370, 1224, 3))
    assert Counter(each.category for each in second.labels) == {
        "pedestrian": 8,
        "cyclist": 1,
        "ignore": 4,
    }
    framing = frame_camera(recording.mounted(CameraConfig()), recording.lens, 1224, 370)
    assert framing.horizon == pytest.approx(180.5 / 370, abs=0.003)


@pytest.mark.parametrize(
    ("camera", "height", "pedestrians", "cyclists"),
    [
        (None, 1280, 4, 0),
        ("FRONT_LEFT", 1280, 7, 1),
        ("3", 1280, 3, 0),
        ("4", 886, 0, 0),
        ("5", 886, 1, 0),
    ],
)
def test_waymo_v1(data, camera, height, pedestrians, cyclists):
    recording = open_recording(data / "formats/waymo/v1_one_frame.tfrecord", topic=camera)
    [frame] = recording
    assert recording.description.drive == "1024360143612057520_3580_000_3600_000"
    assert (frame.stamp_ns, frame.image.shape) == (1553735853462203000, (height, 1920, 3))
    assert Counter(each.category for each in frame.labels) == +Counter(
        pedestrian=pedestrians, cyclist=cyclists
    )
    assert recording.description.height_m == pytest.approx(2.1, abs=0.05)


@pytest.mark.parametrize(
    "part", ["", "camera_hkp", "vehicle_pose/10023947602400723454_1120_000_1140_000.parquet"]
)
def test_waymo_v2_without_images_says_so(data, part):
    with pytest.raises(MetaTokenError, match="camera_image"):
        open_recording(data / "formats/waymo/v2" / part)


def test_kittis_boxes_are_placed_near_their_lidar_positions(data):
    recording = open_recording(data / "formats/kitti_tracking")
    ground = Ground.of(recording.mounted(CameraConfig()), recording.lens, (1224, 370))
    rows = map(
        str.split, (data / "formats/kitti_tracking/label_02/0016.txt").read_text().splitlines()
    )
    for row in (each for each in rows if each[2] == "Pedestrian"):
        placed = ground.placed(
            Pedestrian(Box(*map(float, row[6:10])), 1), Box(0, 0, 1224, 370)
        ).position
        assert placed.ahead_m == pytest.approx(float(row[15]), rel=0.3)
        assert placed.left_m / placed.ahead_m == pytest.approx(
            -float(row[13]) / float(row[15]), abs=0.02
        )
