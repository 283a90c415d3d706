import array
import math
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from scenes import children, config_file, excerpt, read_lines, run, save_images

pytest.importorskip(
    "metatoken_msgs", reason="needs ROS 2 and the workspace that scripts/test builds"
)
from containers import packets, write_waymo_v2
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from metatoken_msgs.msg import Observation, RegionVerdictArray, VerdictDetails
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from ros.rig import Rig, is_unknown
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from metatoken_node.cli.main import main
from metatoken_node.config import ModelConfig
from metatoken_node.fusion.bundle import shipped_bundle
from metatoken_node.messages.reading import read_observation, read_verdicts, to_ns
from metatoken_node.outputs.jsonl import json_line
from metatoken_node.recordings.bags.storage import Bag
from metatoken_node.recordings.ros_images import compressed_pixels, raw_pixels
from metatoken_node.ros.messages import build
from metatoken_node.types import Motion

pytestmark = pytest.mark.ros
FRONT = "metatoken_detector: front"


def values(status):
    return {each.key: each.value for each in status.values}


def is_scored(verdicts):
    return any(each.answer for each in verdicts.regions)


def as_lines(verdicts, details):
    """What the two topics say together, as detections.jsonl has it."""

    def known(*numbers):
        return None if math.isnan(numbers[0]) else numbers

    lines = []
    for frame, message in enumerate(verdicts):
        result = read_verdicts(message)
        more = next(each for each in details if each.header == message.header)
        people = [
            person._replace(
                range_m=known(track.nearest_m, track.farthest_m),
                velocity_mps=known(track.ahead_mps, track.left_mps),
                time_to_contact_s=known(track.time_to_contact_s) and track.time_to_contact_s,
            )
            for person, track in zip(result.pedestrians, more.tracks, strict=True)
        ]
        age_ns = result.stamp_ns - to_ns(more.answer_stamp)
        lines.append(json_line(frame, replace(result, pedestrians=people, answer_age_ns=age_ns)))
    return "".join(lines)


def test_a_drive_over_dds_gets_the_verdicts_that_replay_gives(data, tmp_path):
    drive = excerpt(data / "driving" / "jaad-0044", tmp_path / "drive", range(46, 62, 3))
    assert main(["replay", str(drive), "--out", str(tmp_path)]) == 0
    assert main(["convert", str(drive), "--out", str(tmp_path / "played")]) == 0
    parameters = {"use_sim_time": True, "player": {"recording": str(tmp_path / "played")}}
    with Rig(parameters | {"filter": {"deadline_s": 30}}) as rig:
        details = rig.listen(VerdictDetails, "metatoken/front/details", [])
        player, *_ = [rig.start(name) for name in ("player", "detector", "filter")]
        assert rig.until(lambda: player.poll() is not None, 120)
        assert player.returncode == 0
        rig.spin(0.3)
    received = [message for message in rig.verdicts["front"] if message.from_image]
    assert as_lines(received, details) == (tmp_path / "detections.jsonl").read_text()
    detections = {to_ns(each.header.stamp): each.detections for each in rig.detections["front"]}
    for line in read_lines(tmp_path):
        classes = [each.results[0].hypothesis.class_id for each in detections[line["stamp_ns"]]]
        assert classes.count("pedestrian") == len(line["pedestrians"]) > 0
    # What we write without ROS is what ROS itself reads.
    bag = Bag(tmp_path / "bag", pytest.fail)
    for kind, heard in (
        (RegionVerdictArray, received),
        (Detection2DArray, rig.detections["front"]),
    ):
        topics = [
            each
            for each in bag.counts
            if each.name.startswith("/metatoken") and each.kind.endswith(kind.__name__)
        ]
        for entry in bag.entries(topics):
            message = deserialize_message(entry.data, kind)
            if kind is RegionVerdictArray:
                assert read_verdicts(message) in map(read_verdicts, heard)
            else:
                boxes = [each.bbox for each in detections[entry.logged_ns]]
                assert [each.bbox for each in message.detections] == boxes


def test_the_player_gives_a_waymo_cameras_calibration_to_a_detector_with_a_grid_and_a_watch(
    streets, tmp_path
):
    source = write_waymo_v2(tmp_path / "in", streets[:2])
    cameras = {"front": {"regions": "grid"}}
    settings = {"cameras": cameras, "watch": {"things": ["a bicycle"]}}
    assert (
        run("replay", source, "--out", tmp_path, "--config", config_file(tmp_path, **settings)) == 0
    )
    parameters = {"use_sim_time": True, "player": {"recording": str(source)}, **settings}
    with Rig(parameters | {"filter": {"deadline_s": 30}}) as rig:
        details = rig.listen(VerdictDetails, "metatoken/front/details", [])
        player, *_ = [rig.start(name) for name in ("player", "detector", "filter")]
        rig.until(lambda: player.poll() is not None, 120)
        rig.spin(0.3)
    received = [each for each in rig.verdicts["front"] if each.from_image]
    assert len(received[0].regions) == 15
    assert [each.thing for each in received[0].sightings] == ["a bicycle"]
    assert received[0].horizon == pytest.approx(0.49, abs=0.02)
    assert as_lines(received, details) == (tmp_path / "detections.jsonl").read_text()


class TestLiveCameras:
    """A best-effort raw camera, a reliable compressed one, and one whose topic is misspelt."""

    @pytest.fixture(scope="class")
    @classmethod
    def rig(cls, streets):
        cameras = {
            "front": {"pitch_deg": 0, "odometry_topic": "odom"},
            "rear": {
                "topic": "back/image/compressed",
                "bundle": str(shipped_bundle(ModelConfig())),
            },
            "lost": {"topic": "/no/such_topic"},
        }
        with Rig({"cameras": cameras, "filter": {"deadline_s": 6.0}}) as rig:
            rig.detector = rig.start("detector")
            rig.start("filter")
            rig.streets = iter(streets * 10)
            create = rig.node.create_publisher
            rig.info = create(CameraInfo, "front/camera_info", 1)
            rig.rear = create(CompressedImage, "back/image/compressed", 1)
            rig.front = rig.connect(create(Image, "front/image_raw", qos_profile_sensor_data))
            yield rig

    def see(self, rig, spoil=lambda message: None):
        message = build.image(rig.header(), next(rig.streets))
        spoil(message)
        rig.front.publish(message)
        return rig.verdict_for(message.header)

    def calibrate(self, rig, cy):
        k = [500.0, 0.0, 320.0, 0.0, 500.0, cy, 0.0, 0.0, 1.0]
        rig.info.publish(CameraInfo(width=640, height=272, k=k))
        rig.spin(0.3)

    def test_a_wrong_topic_is_named_and_its_regions_are_unknown(self, rig):
        rig.status("metatoken_detector: lost", "no Image on /no/such_topic")
        assert all(map(is_unknown, rig.until(lambda: rig.verdicts["lost"])))

    def test_the_devices_in_use_are_published(self, rig, models, model):
        assert values(rig.status("metatoken_detector: model")) == {
            "vlm_pass_s": "0.000",
            "vlm_restarts": "0",
            "sources": "boxes, vlm",
            "box_provider": models.boxes.session.provider,
            "execution_provider": model.encoder.provider,
            "offloaded_layers": str(model.decoder.offloaded_layers),
        }

    def test_camera_info_gives_the_horizon_and_a_nan_in_it_is_a_fault(self, rig):
        self.calibrate(rig, math.nan)
        assert is_unknown(self.see(rig), "fault")
        rig.status(FRONT, "not finite")
        self.calibrate(rig, 163.2)
        assert self.see(rig).horizon == pytest.approx(0.6)

    def test_odometry_goes_with_the_observation_while_it_is_fresh(self, rig):
        heard = rig.listen(Observation, "metatoken/front/observations", [])
        odometry = rig.node.create_publisher(Odometry, "odom", 1)
        rig.until(odometry.get_subscription_count)
        rig.spin(0.5)
        odometry.publish(build.odometry(rig.header(0.3), Motion(8.0, 0.1)))
        rig.spin(0.3)
        self.see(rig)
        rig.spin(1)
        self.see(rig)
        rig.until(lambda: len(heard) == 2)
        assert [read_observation(each).motion for each in heard] == [(8.0, 0.1), None]

    def test_a_truncated_image_is_a_fault_and_the_next_is_seen_and_drawn(self, rig):
        assert is_unknown(self.see(rig, lambda message: message.data.pop()), "fault")
        rig.status(FRONT, "truncated")
        drawn = rig.listen(Image, "metatoken/front/debug_image", [])
        rig.spin(1)
        verdicts = self.see(rig)
        assert is_scored(verdicts)
        [picture] = rig.until(lambda: drawn)
        assert (picture.header, picture.width) == (verdicts.header, 640)

    def test_cameras_take_turns_and_the_newest_frame_wins(self, rig):
        for camera in ("front", "rear"):
            rig.verdicts[camera].clear()
        for _ in range(8):
            header, image = rig.header(), next(rig.streets)
            jpeg = array.array("B", cv2.imencode(".jpg", image[..., ::-1])[1].tobytes())
            rig.front.publish(build.image(header, image))
            rig.rear.publish(CompressedImage(header=header, format="jpeg", data=jpeg))
            rig.spin(0.02)
        for camera in ("front", "rear"):
            assert not is_unknown(rig.verdict_for(header, camera), "fault")
            assert sum(message.from_image for message in rig.verdicts[camera]) < 8
        assert int(values(rig.status(FRONT))["dropped_frames"]) > 0
        assert float(values(rig.status("metatoken_filter: rear"))["latency_s"]) > 0

    def test_a_killed_language_model_is_a_fault_until_the_detector_has_started_another(self, rig):
        os.kill(*children(rig.detector.pid, "live.worker"), signal.SIGKILL)
        rig.status("metatoken_detector: model", "its process ended")
        verdicts = self.see(rig)
        assert {each.reason for each in verdicts.regions if each.state != each.PEDESTRIAN} <= {
            "fault",
            "blind",
        }
        assert not is_scored(verdicts)
        rig.status("metatoken_detector: model", "ok")
        rig.until(lambda: rig.spin(0.5) or is_scored(self.see(rig)))

    def test_a_killed_detector_gives_unknown_and_a_new_one_takes_over(self, rig):
        [orphan] = children(rig.detector.pid, "live.worker")
        rig.detector.kill()
        rig.until(lambda: is_unknown(rig.verdicts["front"][-1], "stale"))
        rig.status("metatoken_filter: front", "check the camera and the detector")
        with suppress(OSError):
            assert not Path(f"/proc/{orphan}/cmdline").read_bytes()
        rig.detector = rig.start("detector")
        rig.status(FRONT, "no Image")
        assert is_scored(self.see(rig))

    def test_ctrl_c_during_an_inference_ends_cleanly(self, rig):
        rig.front.publish(build.image(rig.header(), next(rig.streets)))
        rig.spin(0.1)
        rig.detector.send_signal(signal.SIGINT)
        assert rig.detector.wait(10) == 0


def test_a_managed_detector_waits_for_its_transitions_and_exits_on_a_hang(street):
    with Rig({"detector": {"autostart": False, "inference_timeout_s": 0.001}}) as rig:
        detector = rig.start("detector", stderr=subprocess.PIPE, text=True)
        camera = rig.node.create_publisher(Image, "front/image_raw", 1)

        def change(name):
            transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
            return rig.call(ChangeState, "metatoken_detector/change_state", transition=transition)

        state = rig.call(GetState, "metatoken_detector/get_state").current_state
        assert state.label == "unconfigured"
        assert change("CONFIGURE").success
        assert camera.get_subscription_count() == 0
        assert change("ACTIVATE").success
        rig.until(camera.get_subscription_count)
        assert change("DEACTIVATE").success
        rig.until(lambda: not camera.get_subscription_count())
        assert change("ACTIVATE").success
        rig.until(camera.get_subscription_count)
        rig.spin(0.5)
        camera.publish(build.image(rig.header(), street))
        assert "Timeout" in detector.communicate(timeout=60)[1]
        assert detector.returncode == 1


def test_a_camera_whose_bundle_is_missing_stops_the_detector():
    with Rig({"cameras": {"front": {"horizon": 0.5}, "rear": {"bundle": "gone.bundle"}}}) as rig:
        detector = rig.start("detector", stderr=subprocess.PIPE, text=True)
        assert "gone.bundle" in detector.communicate(timeout=60)[1]
        assert detector.returncode == 1


@pytest.mark.parametrize("topic", ["front/image_raw", "front/image_raw/compressed"])
def test_the_player_loops_at_a_rate_with_its_clock(streets, tmp_path, topic):
    player = {"recording": str(save_images(tmp_path, streets[:3])), "lock_step": False}
    player |= {"fps": 1, "rate": 4, "loop": True}
    with Rig({"player": player, "cameras": {"front": {"topic": topic}}}) as rig:
        kind, read = (
            (CompressedImage, compressed_pixels) if "comp" in topic else (Image, raw_pixels)
        )
        images, times = rig.listen(kind, topic, []), rig.listen(Clock, "/clock", [])
        rig.start("player")
        rig.until(lambda: len(images) >= 5)
    assert [to_ns(each.header.stamp) // 10**9 for each in images[:5]] == [0, 1, 2, 0, 1]
    assert np.array_equal(read(images[1]), streets[1])
    assert max(to_ns(each.clock) for each in times) >= 2 * 10**9


def test_h264_is_decoded_whole_on_a_topic_whose_name_does_not_say_its_type(streets):
    with Rig(
        {
            "sources": ["boxes"],
            "cameras": {
                "front": {
                    "horizon": 0.5,
                    "regions": {"all": "0, 0.5, 1, 1"},
                    "extra_regions": {"side": [0.0, 0.5, 0.5, 0.5, 0.0, 1.0]},
                }
            },
        }
    ) as rig:
        camera = rig.node.create_publisher(CompressedImage, "front/image_raw", 100)
        for name in ("detector", "filter"):
            rig.start(name)
        rig.status(FRONT, "no CompressedImage")
        rig.connect(camera)
        # The last is four frames from its keyframe, and they come faster than they are looked at.
        for packet in packets(streets[:15]):
            camera.publish(
                CompressedImage(header=(header := rig.header()), format="h264", data=packet)
            )
            rig.spin(0.01)
        assert [each.reason in ("fault", "stale") for each in rig.verdict_for(header).regions] == [
            False
        ] * 2
        assert int(values(rig.status(FRONT))["dropped_frames"]) > 0


def test_a_list_of_mixed_numbers_in_a_parameter_file_is_explained():
    with Rig({"cameras": {"front": {"regions": {"all": [0, 0.5, 1, 1]}}}}) as rig:
        process = rig.start("filter", stderr=subprocess.PIPE, text=True)
        said = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in said) == (1, False)
    assert '"0, 0.5, 1, 1" in quotes' in said
