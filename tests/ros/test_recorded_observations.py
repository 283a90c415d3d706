import json
import time

import pytest
from rosbags.rosbag2 import Writer
from scenes import NO, ROOT, STRONG, WEAK, observation, read_lines, run

pytest.importorskip(
    "metatoken_msgs", reason="needs ROS 2 and the workspace that scripts/test builds"
)
from metatoken_msgs.msg import Observation
from ros.rig import Rig

from metatoken_node.messages.bag_types import OBSERVATION, ros2_types
from metatoken_node.messages.reading import read_verdicts
from metatoken_node.outputs.jsonl import json_line
from metatoken_node.recordings.bags.storage import Bag
from metatoken_node.ros.messages import build

pytestmark = pytest.mark.ros


def test_recorded_observations_replay_to_the_verdicts_that_were_given(tmp_path):
    topic, kind = "/metatoken/front/observations", "metatoken_msgs/msg/Observation"
    with Rig({"filter": {"deadline_s": 3.0}}) as rig, Writer(tmp_path / "bag", version=8) as bag:
        rig.start("filter")
        connection = bag.add_connection(topic, kind, typestore=ros2_types())
        rig.node.create_subscription(
            Observation,
            topic,
            lambda data: bag.write(connection, time.time_ns(), data),
            10,
            raw=True,
        )
        publisher = rig.node.create_publisher(Observation, topic, 10)
        rig.until(lambda: publisher.get_subscription_count() == 2)
        rig.connect(publisher)
        given = []
        for p, age_s in [(WEAK, 0), (WEAK, 0), (NO, 0), (STRONG, 5), (WEAK, 0), (NO, 0)]:
            header = rig.header(-age_s)
            publisher.publish(build.observation(header, observation(p), time.time_ns()))
            given.append(read_verdicts(rig.verdict_for(header)))
        rig.spin(0.2)
    assert run("refilter", tmp_path / "bag", "--out", tmp_path) == 0
    lines = read_lines(tmp_path)
    assert [line["regions"] for line in lines] == [
        json.loads(json_line(0, each))["regions"] for each in given
    ]
    assert {line["regions"][0]["changed_by"] for line in lines} == {
        None,
        "plausibility",
        "thv2",
        "watchdog",
    }


def test_the_filter_takes_a_recording_of_the_first_format():
    bag = Bag(ROOT / "tests" / "formats" / "1" / "observations.mcap", pytest.fail)
    first = next(bag.entries(bag.topics(OBSERVATION)))
    with Rig({"use_sim_time": True}) as rig:
        rig.start("filter")
        publisher = rig.connect(rig.node.create_publisher(Observation, first.topic.name, 10))
        publisher.publish(first.data)
        [verdicts] = rig.until(lambda: [each for each in rig.verdicts["front"] if each.from_image])
    assert [each.p_pedestrian for each in verdicts.regions] == [0.01] * 4
