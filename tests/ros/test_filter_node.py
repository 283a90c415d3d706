import math
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scenes import DOUBT, NO, STRONG, observation

pytest.importorskip(
    "metatoken_msgs", reason="needs ROS 2 and the workspace that scripts/test builds"
)
from diagnostic_msgs.msg import DiagnosticArray
from metatoken_msgs.msg import Observation, RegionVerdict
from rcl_interfaces.msg import Parameter, ParameterType, ParameterValue
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.qos import DurabilityPolicy
from ros.rig import Rig, is_unknown
from sensor_msgs.msg import PointCloud2

from metatoken_node.messages.reading import to_ns
from metatoken_node.ros.messages import build
from metatoken_node.types import Box, Mounting, Pedestrian, Position, Reason

pytestmark = pytest.mark.ros
STATUS = "metatoken_filter: front"


@pytest.fixture(scope="module")
def rig():
    with Rig({"filter": {"deadline_s": 1.0, "thv2": False}}) as rig:
        rig.filter = rig.start("filter")
        topic = "metatoken/front/observations"
        rig.observations = rig.connect(rig.node.create_publisher(Observation, topic, 10))
        yield rig


def judge(rig, *scores, offset_s=0):
    header = rig.header(offset_s)
    rig.observations.publish(build.observation(header, observation(*scores), 0))
    return rig.verdict_for(header)


def detections(rig, header):
    [message] = rig.until(lambda: [m for m in rig.detections["front"] if m.header == header])
    return [
        (each.results[0].hypothesis.class_id, each.bbox.center.position.x, each.bbox.size_x)
        for each in message.detections
    ]


def test_with_no_detector_all_is_unknown_and_the_topic_is_named(rig):
    assert is_unknown(rig.verdicts["front"][0], "stale")
    assert not rig.verdicts["front"][0].from_image
    assert rig.status(STATUS, "/front/image_raw").level == b"\x02"


def test_an_empty_array_means_that_every_region_is_clear(rig):
    assert detections(rig, judge(rig, NO).header) == []
    assert detections(rig, judge(rig, NO, DOUBT).header) == [("unknown", 480, 320)]
    assert detections(rig, judge(rig, STRONG).header) == [("pedestrian", 160, 320)]
    assert sum(not message.detections for message in rig.detections["front"]) == 1


def test_a_verdict_holds_for_the_deadline_from_capture_and_then_is_withdrawn(rig):
    rig.spin(0.4)
    verdict = judge(rig, NO, offset_s=-0.3)
    assert verdict.regions[0].state == RegionVerdict.CLEAR
    assert to_ns(verdict.valid_until) - to_ns(verdict.header.stamp) == 10**9
    rig.until(lambda: not rig.verdicts["front"][-1].from_image)
    withdrawal = rig.verdicts["front"][rig.verdicts["front"].index(verdict) + 1]
    assert is_unknown(withdrawal, "stale")
    assert to_ns(withdrawal.header.stamp) == pytest.approx(to_ns(verdict.valid_until), abs=2e8)
    assert withdrawal.header.frame_id == "optical"


def test_verdicts_are_never_latched(rig):
    for topic in ("verdicts", "detections"):
        [publisher] = rig.node.get_publishers_info_by_topic(f"/metatoken/front/{topic}")
        assert publisher.qos_profile.durability == DurabilityPolicy.VOLATILE


@pytest.mark.parametrize(("offset_s", "text"), [(-100, "jumped back"), (100, "jumped forward")])
def test_a_time_jump_gives_unknown_and_passes(rig, offset_s, text):
    judge(rig, NO)
    assert is_unknown(judge(rig, NO, offset_s=offset_s), "stale")
    rig.status(STATUS, text)
    judge(rig, NO)
    assert judge(rig, NO).regions[0].state == RegionVerdict.CLEAR


def test_a_nan_or_an_empty_observation_is_a_fault(rig):
    assert is_unknown(judge(rig, *[math.nan] * 4), "fault")
    rig.status(STATUS, "faulty")
    rig.observations.publish(Observation(header=(header := rig.header())))
    assert is_unknown(rig.verdict_for(header), "fault")


def test_parameters_are_described_and_cannot_be_changed_underfoot(rig):
    names = ["filter.deadline_s", "cameras.front.horizon"]
    service = "metatoken_filter/describe_parameters"
    deadline, horizon = rig.call(DescribeParameters, service, names=names).descriptors
    assert "after capture" in deadline.description
    assert horizon.floating_point_range[0].to_value == 0.85
    value = ParameterValue(type=ParameterType.PARAMETER_DOUBLE, double_value=5.0)
    change = [Parameter(name=names[0], value=value)]
    [result] = rig.call(SetParameters, "metatoken_filter/set_parameters", parameters=change).results
    assert not result.successful


@pytest.mark.parametrize("override", ["filter.deadline_s:=-1.0", "filter.dedline_s:=1.0"])
def test_a_bad_parameter_stops_the_node_and_is_named(rig, override):
    process = rig.start("filter", override, stderr=subprocess.PIPE, text=True)
    assert override.partition(":")[0] in process.communicate(timeout=60)[1]
    assert process.returncode == 1


def test_the_health_probe_passes_only_while_verdicts_flow(rig):
    probe = rig.start("health")
    rig.until(lambda: judge(rig, NO) and probe.poll() is not None)
    assert probe.returncode == 0
    assert rig.start("health").wait(60) == 1


def test_the_last_word_on_ctrl_c_is_unknown(rig):
    verdict = judge(rig, NO)
    rig.filter.send_signal(signal.SIGINT)
    assert rig.filter.wait(10) == 0
    rig.until(lambda: rig.verdicts["front"][-1] != verdict)
    assert is_unknown(rig.verdicts["front"][-1])


def test_the_watchdog_fires_while_simulated_time_stands_still():
    with Rig({"use_sim_time": True, "cameras": {"sim": {"horizon": 0.5}}}) as rig:
        rig.start("filter", "filter.deadline_s:=0.5")
        topic = "metatoken/sim/observations"
        publisher = rig.connect(rig.node.create_publisher(Observation, topic, 10), "sim")
        header = rig.header()
        header.stamp = build.time(1)
        publisher.publish(build.observation(header, observation(NO), 0))
        assert rig.verdict_for(header, "sim").regions[0].state == RegionVerdict.CLEAR
        rig.until(lambda: is_unknown(rig.verdicts["sim"][-1], "stale"))


def test_a_lens_that_stays_dirty_is_named_in_the_diagnostics():
    with Rig({"filter": {"deadline_s": 30.0}}) as rig:
        rig.start("filter")
        reports = rig.listen(DiagnosticArray, "/diagnostics", [])
        publisher = rig.connect(
            rig.node.create_publisher(Observation, "metatoken/front/observations", 10)
        )
        for age_s in range(12, 0, -2):
            header = rig.header()
            header.stamp.sec -= age_s
            seen = replace(observation(Reason.BLIND), unseen=(Box(0, 0, 320, 240),))
            publisher.publish(build.observation(header, seen, 0))
            rig.verdict_for(header)
        dirty = "25.0% of the picture stays unseen; clean the lens"
        rig.until(lambda: any(dirty in each.message for one in reports for each in one.status))


def test_points_stand_where_the_pedestrian_does_and_block_the_road_when_blind():
    person = Pedestrian(Box(100, 200, 130, 280), 0.9, None, Position(10.0, 2.0))
    regions = {"regions": {"a": [0.0, 0.0, 1.0, 1.0]}}
    mounted = {"height_m": 1.5, "frame_id": "rear_optical"}
    with Rig({"cameras": {"front": {"horizon": 0.5}, "rear": regions | mounted}}) as rig:
        rig.start("filter")
        unborn = rig.listen(PointCloud2, "metatoken/rear/points", [])
        clouds = rig.listen(PointCloud2, "metatoken/front/points", [])
        publisher = rig.connect(
            rig.node.create_publisher(Observation, "metatoken/front/observations", 10)
        )
        assert [
            each.region.name for each in rig.until(lambda: rig.verdicts["rear"])[0].regions
        ] == ["a"]
        headers = []
        for scores, people in (((STRONG,), (person,)), ((NO, Reason.BLIND), ()), ((NO,), ())):
            seen = replace(observation(*scores), people=people, mounting=Mounting(0.0, 1.5, False))
            headers.append(rig.header())
            publisher.publish(build.observation(headers[-1], seen, 0))
            rig.verdict_for(headers[-1])
        rig.until(lambda: len(clouds) > 3)
    assert [each.header for each in clouds[:3]] == headers
    # The fourth is the watchdog's, and the rear camera has never sent a frame.
    assert [each.width > 1000 for each in (*clouds[:4], unborn[0])] == [
        False,
        True,
        False,
        True,
        True,
    ]
    assert (clouds[2].width, unborn[0].header.frame_id) == (0, "rear_optical")
    right, down, ahead = np.frombuffer(clouds[0].data, "<f4").reshape(-1, 3).T
    assert (right.mean(), ahead.mean()) == pytest.approx((-2, 10))
    assert np.sum((1.5 - down > 0.05) & (1.5 - down < 0.5)) >= 4
