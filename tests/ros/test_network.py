"""Whether images leave the machine, between two network namespaces that the test makes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip(
    "metatoken_msgs", reason="needs ROS 2 and the workspace that scripts/test builds"
)
from ros.rig import shipped_profile

pytestmark = pytest.mark.ros
UNSHARE = ["unshare", "--map-root-user", "--net", "--mount"]
# What Humble's rmw_fastrtps does to a profile under ROS_LOCALHOST_ONLY=1, in its participant.cpp.
HUMBLE_ADDS = {
    "</transport_descriptors>": """
        <transport_descriptor><transport_id>loopback</transport_id><type>UDPv4</type>
          <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
        </transport_descriptor>
        <transport_descriptor><transport_id>small</transport_id><type>SHM</type>
        </transport_descriptor>""",
    "</userTransports>": "<transport_id>loopback</transport_id><transport_id>small</transport_id>",
    "</rtps>": "<useBuiltinTransports>false</useBuiltinTransports>",
}


@pytest.fixture(autouse=True, scope="module")
def namespaces():
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip")))
    if not tools or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs iproute2, and leave to make network namespaces")


def images_heard(profile, **settings):
    """By a node on the vehicle, and by one with default settings across its network link."""
    ours = ("ROS_LOCALHOST", "ROS_AUTOMATIC", "ROS_STATIC", "FASTRTPS", "FASTDDS")
    clean = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
    vehicle = json.dumps({"FASTRTPS_DEFAULT_PROFILES_FILE": str(profile), **settings})
    command = [*UNSHARE, sys.executable, Path(__file__).with_name("two_hosts.py"), vehicle]
    return json.loads(subprocess.check_output(command, env=clean, timeout=120).splitlines()[-1])


def test_by_default_the_network_is_reached_and_large_images_arrive():
    assert images_heard(shipped_profile()) == {"vehicle": True, "network": True}


@pytest.mark.parametrize(
    "settings", [{"ROS_LOCALHOST_ONLY": "1"}, {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}]
)
def test_localhost_keeps_images_on_the_vehicle(settings):
    if os.environ.get("ROS_DISTRO") == "humble" and "ROS_LOCALHOST_ONLY" not in settings:
        pytest.skip("Humble has no discovery range")
    assert images_heard(shipped_profile(), **settings) == {"vehicle": True, "network": False}


def test_humbles_way_of_keeping_to_localhost_works_with_the_profile(tmp_path):
    text = shipped_profile().read_text()
    text = text.replace("<useBuiltinTransports>false</useBuiltinTransports>", "")
    for end, added in HUMBLE_ADDS.items():
        text = text.replace(end, added + end)
    (tmp_path / "humble.xml").write_text(text)
    assert images_heard(tmp_path / "humble.xml") == {"vehicle": True, "network": False}
