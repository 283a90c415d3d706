"""A setting is honoured or refused, and never passed over."""

import shutil

import numpy as np
import pytest
from containers import ROS2, image_message, info_message, specks, stamps
from rosbags.rosbag2 import Writer
from scenes import ROOT, config_file, read_lines, run, save_images

from metatoken_node.config import CameraConfig, ModelConfig
from metatoken_node.fusion.bundle import shipped_bundle
from metatoken_node.messages import bag_types
from metatoken_node.messages.building import Builder
from metatoken_node.recordings import open_recording
from metatoken_node.recordings.images import read_image
from metatoken_node.types import Motion

LENS = ROOT / "calibration" / "example_camera.yaml"
FIRST_FORMAT = ROOT / "tests" / "formats" / "1"
LANE = {"lane": [0.3, 0.5, 0.7, 1.0]}
OTHER = {
    "camera.horizon": {"cameras": {"front": {"horizon": 0.6}}},
    "camera.regions": {"cameras": {"front": {"regions": "grid"}}},
    "camera.bonnet": {"cameras": {"front": {"bonnet": 0.9}}},
    "camera.upside_down": {"cameras": {"front": {"upside_down": True}}},
    "watch.things": {"watch": {"things": ["a giraffe"]}},
    "camera.bundle": {"cameras": {"front": {"bundle": FIRST_FORMAT / "pedestrians.bundle"}}},
    "camera.height_m": {"cameras": {"front": {"height_m": 2}}},
    "model.prompt": {"model": {"prompt": "Anyone?"}},
    "model.merge_patches": {"model": {"merge_patches": False}},
}


@pytest.fixture(scope="module")
def replayed(street, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replayed")
    assert (
        run("replay", save_images(folder / "in", [street]), "--horizon", 0.5, "--out", folder) == 0
    )
    return folder


@pytest.mark.parametrize("source", ["", "bag"])
@pytest.mark.parametrize("key", OTHER)
def test_refilter_refuses_a_setting_that_it_cannot_honour(replayed, source, key, tmp_path, capsys):
    config = config_file(tmp_path, **OTHER[key])
    assert run("refilter", replayed / source, "--config", config, "--out", tmp_path / "out") == 1
    assert f"{key} is" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("key", list(OTHER)[:5])
def test_a_run_of_format_1_is_held_to_what_it_shows(key, tmp_path, capsys):
    config = config_file(tmp_path, **OTHER[key])
    assert run("refilter", FIRST_FORMAT, "--config", config, "--out", tmp_path) == 1
    assert f"{key} is" in capsys.readouterr().err


@pytest.mark.parametrize("is_at_desk", [True, False])
def test_refilter_takes_the_vehicles_own_parameter_file(replayed, tmp_path, is_at_desk):
    bundle = tmp_path / shipped_bundle(ModelConfig()).name
    if is_at_desk:
        bundle = shutil.copy(shipped_bundle(ModelConfig()), tmp_path / "renamed.bundle")
    front = {"horizon": 0.5, "topic": "/cam/image", "odometry_topic": "/odom", "bundle": bundle}
    parameters = {
        "cameras": {"rear": {"horizon": 0.4, "regions": LANE}, "front": front},
        "model": {"prepared_only": True, "provider": "tensorrt", "preset": "smolvlm-256m"},
        "detector": {"autostart": False},
    }
    config = config_file(tmp_path, **{"/**": {"ros__parameters": parameters}})
    for source in (replayed, FIRST_FORMAT):
        assert run("refilter", source, "--config", config, "--out", tmp_path, "--overwrite") == 0
        assert len(read_lines(tmp_path)) == len(read_lines(source))


def test_preview_draws_the_configured_regions(tmp_path):
    image = save_images(tmp_path, [np.zeros((720, 1280, 3), np.uint8)]) / "000.png"
    config = config_file(tmp_path, cameras={"front": {"horizon": 0.5, "regions": LANE}})
    assert run("preview", image, "--config", config, "--out", tmp_path / "p.png") == 0
    edges = np.flatnonzero(read_image(tmp_path / "p.png")[600, :, 0])
    assert set(np.round(edges / 1280, 1)) == {0.3, 0.7}


def test_preview_calls_its_range_geometry(tmp_path, capsys):
    image = save_images(tmp_path, [np.zeros((720, 1280, 3), np.uint8)]) / "000.png"
    camera = {"horizon": 0.5, "calibration": LENS, "height_m": 1.4}
    config = config_file(tmp_path, cameras={"front": camera})
    assert run("preview", image, "--config", config, "--out", tmp_path / "p.png") == 0
    printed = capsys.readouterr().out
    assert "By geometry alone" in printed
    assert "validated" not in printed


@pytest.mark.parametrize(
    ("camera", "cause"),
    [
        ({"horizon": 0.5, "height_m": 1.4}, "the camera has no calibration"),
        ({"horizon": 0.5, "height_m": 1.4, "calibration": LENS}, "calibration is for 1280x720"),
    ],
)
def test_missing_distances_are_explained_once(streets, camera, cause, tmp_path, caplog):
    given = save_images(tmp_path / "in", streets[:2]), "--config"
    given += (config_file(tmp_path, cameras={"front": camera}),)
    assert run("replay", *given, "--out", tmp_path) == 0
    assert caplog.text.count(cause) == 1
    assert cause in (tmp_path / "report.html").read_text()
    assert run("preview", *given, "--out", tmp_path / "p.png") == 0
    assert caplog.text.count(cause) == 2


@pytest.fixture
def vehicle_bag(tmp_path):
    build, types = Builder(bag_types.make), bag_types.ros2_types()
    [stamp_ns], header = stamps(1), build.header(*stamps(1), "")
    other_info = info_message(ROS2, stamp_ns)
    other_info.k[0] = 160
    messages = {
        "/cam/camera_info": info_message(ROS2, stamp_ns),
        "/calibrated/info": other_info,
        "/wheels": build.odometry(header, Motion(3.0, 0.0)),
        "/fused": build.odometry(header, Motion(8.0, 0.0)),
        "/cam/image": image_message(ROS2, *specks(1), stamp_ns),
    }
    with Writer(tmp_path / "bag", version=8) as bag:
        for topic, message in messages.items():
            kind = message.__msgtype__
            connection = bag.add_connection(topic, kind, typestore=types)
            bag.write(connection, stamp_ns, types.serialize_cdr(message, kind))
    return tmp_path / "bag"


def test_a_bag_is_read_from_the_topics_that_the_node_would_read(vehicle_bag, tmp_path):
    camera = {"info_topic": "calibrated/info", "odometry_topic": "/fused"}
    config = config_file(tmp_path, cameras={"front": camera})
    assert run("convert", vehicle_bag, "--config", config, "--out", tmp_path / "copy") == 0
    for path in (vehicle_bag, tmp_path / "copy"):
        recording = open_recording(path, camera=CameraConfig(**camera))
        assert recording.lens.intrinsics[0] == 160
        assert [each.motion for each in recording] == [(8.0, 0.0)]


def test_no_topic_stands_in_for_one_that_is_missing(vehicle_bag):
    recording = open_recording(vehicle_bag, camera=CameraConfig(info_topic="/gone"))
    assert recording.lens is None
    assert "has no info_topic /gone" in recording.damage[0]


def test_another_camera_does_not_take_the_configs_calibration(vehicle_bag):
    camera = CameraConfig(topic="/rear/image", info_topic="/calibrated/info")
    assert open_recording(vehicle_bag, topic="/cam/image", camera=camera).lens.intrinsics[0] == 80
