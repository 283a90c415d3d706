import pytest
from primaries import serialized
from scenes import NO, NOBODY, WALKER, seeing

pytest.importorskip(
    "tier4_perception_msgs", reason="needs ROS 2 and the workspace that scripts/test builds"
)
from metatoken_msgs.msg import DisagreementArray, Observation
from rclpy.qos import qos_profile_sensor_data
from ros.rig import Rig
from tier4_perception_msgs.msg import DetectedObjectsWithFeature
from vision_msgs.msg import Detection2DArray

from metatoken_node.messages.reading import to_ns
from metatoken_node.ros.messages import build
from metatoken_node.types import Reason

pytestmark = pytest.mark.ros
PRIMARIES = {"vision": Detection2DArray, "autoware": DetectedObjectsWithFeature}


@pytest.fixture(scope="module")
def rig():
    cameras = {name: {"primary_topic": f"{name}/boxes"} for name in PRIMARIES}
    cameras["vision"]["rois_topic"] = "rois0"
    with Rig({"cameras": cameras, "filter": {"deadline_s": 2.0, "thv2": False}}) as rig:
        rig.start("filter")
        rig.ours, rig.theirs, rig.found = {}, {}, {}
        rig.rois = rig.listen(DetectedObjectsWithFeature, "rois0", [])
        for name, kind in PRIMARIES.items():
            topic, create = f"metatoken/{name}", rig.node.create_publisher
            rig.found[name] = rig.listen(DisagreementArray, f"{topic}/disagreements", [])
            rig.ours[name] = rig.connect(create(Observation, f"{topic}/observations", 10), name)
            primary = create(kind, f"{name}/boxes", qos_profile_sensor_data)
            rig.theirs[name] = rig.connect(primary, name)
        yield rig


def observe(rig, name, seen):
    header = rig.header()
    rig.ours[name].publish(build.observation(header, seen, 0))
    rig.verdict_for(header, name)
    return header


def disputed(rig, name, *boxes):
    header = observe(rig, name, seeing(WALKER))
    rows = [("person", each, 0.8) for each in boxes]
    rig.theirs[name].publish(serialized(name, to_ns(header.stamp), rows))
    [message] = rig.until(lambda: [each for each in rig.found[name] if each.header == header])
    return [(each.kind, each.left) for each in message.disagreements]


def test_a_silent_primary_is_a_warning_that_names_its_topic(rig):
    assert (
        rig.status("metatoken_filter: vision primary", "/vision/boxes has been silent").level
        == b"\x01"
    )


@pytest.mark.parametrize("name", PRIMARIES)
def test_disagreements_are_published_and_a_lasting_miss_warns(rig, name):
    assert disputed(rig, name, WALKER, NOBODY) == [("ghost", NOBODY.left)]
    for _ in range(7):
        assert disputed(rig, name) == [("missed", WALKER.left)]
        rig.spin(0.2)
    assert rig.status(f"metatoken_filter: {name} primary", "missed a pedestrian").level == b"\x01"


def test_autoware_gets_pedestrians_and_nothing_while_we_are_blind(rig):
    frames = seeing(WALKER), seeing(scores=(NO, Reason.BLIND)), seeing(WALKER)
    headers = [observe(rig, "vision", each) for each in frames]
    rig.until(lambda: rig.rois and rig.rois[-1].header == headers[-1])
    assert [each.header for each in rig.rois[-2:]] == headers[::2]
    assert rig.rois[-1].feature_objects[0].feature.roi.height == WALKER.height
