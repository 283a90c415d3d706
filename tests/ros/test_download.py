import os
import signal
import time

import pytest
from hub import slow_hub

pytest.importorskip(
    "metatoken_msgs", reason="needs ROS 2 and the workspace that scripts/test builds"
)
from ros.rig import Rig

pytestmark = pytest.mark.ros


def test_a_node_that_exits_during_a_download_leaves_no_part_of_it(tmp_path):
    with slow_hub(tmp_path) as settings, Rig({}) as rig:
        detector = rig.start("detector", env=os.environ | settings)
        while not list(tmp_path.rglob("*.incomplete")) and detector.poll() is None:
            time.sleep(0.05)
        detector.send_signal(signal.SIGTERM)
        assert detector.wait(20) == 0
        # The language model's process ends a moment after the node.
        rig.until(lambda: not list(tmp_path.rglob("*.incomplete")), 5)
