"""Start the installed nodes, and talk to them over DDS on this machine alone."""

import os
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import rclpy
import yaml
from ament_index_python import get_package_prefix, get_package_share_directory
from diagnostic_msgs.msg import DiagnosticArray
from metatoken_msgs.msg import RegionVerdict, RegionVerdictArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from metatoken_node.ros.messages import build

PATIENCE_S = 60


def shipped_profile():
    return Path(get_package_share_directory("metatoken_node")) / "launch" / "large_images.xml"


def isolate(folder):
    """Set the environment to the shipped profile, and to a domain of our own on this machine."""
    os.environ.update(
        FASTRTPS_DEFAULT_PROFILES_FILE=str(shipped_profile()),
        ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
        ROS_DOMAIN_ID=str(1 + os.getpid() % 100),
        ROS_PYTHON_CHECK_FIELDS="1",
        ROS_LOG_DIR=str(folder / "log"),
    )
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def is_unknown(message, reason=None):
    return len(message.regions) == 4 and all(
        each.state == RegionVerdict.UNKNOWN and reason in (None, each.reason)
        for each in message.regions
    )


class Rig:
    def __init__(self, parameters):
        self._folder = tempfile.TemporaryDirectory()
        folder = Path(self._folder.name)
        isolate(folder)
        self.params_file = folder / "params.yaml"
        self.params_file.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters}}))
        self.processes, self.logs = [], folder / "log"
        self._context = rclpy.Context()
        rclpy.init(context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("rig", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.verdicts, self.detections = defaultdict(list), defaultdict(list)
        for camera in parameters.get("cameras", ["front"]):
            self.listen(RegionVerdictArray, f"metatoken/{camera}/verdicts", self.verdicts[camera])
            self.listen(Detection2DArray, f"metatoken/{camera}/detections", self.detections[camera])
        self.diagnostics = self.listen(DiagnosticArray, "/diagnostics", [])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.send_signal(signal.SIGINT)
        for process in self.processes:
            try:
                process.wait(10)
            finally:
                process.kill()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
        self._folder.cleanup()

    def start(self, name, *overrides, **options):
        program = Path(get_package_prefix("metatoken_node")) / "lib" / "metatoken_node" / name
        extra = [word for override in overrides for word in ("-p", override)]
        command = [program, "--ros-args", "--params-file", self.params_file, *extra]
        self.processes.append(subprocess.Popen(command, **options))
        return self.processes[-1]

    def listen(self, kind, topic, into):
        self.node.create_subscription(kind, topic, into.append, 100)
        return into

    def header(self, offset_s=0):
        return Header(stamp=build.time(time.time_ns() + round(offset_s * 1e9)), frame_id="optical")

    def until(self, condition, timeout_s=PATIENCE_S):
        end_s = time.monotonic() + timeout_s
        while not (result := condition()):
            assert time.monotonic() < end_s, "timed out"
            self._executor.spin_once(timeout_sec=0.02)
        return result

    def spin(self, seconds):
        end_s = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end_s, seconds + 1)

    def connect(self, publisher, camera="front"):
        """Wait until `publisher` is heard, and the filter is."""
        self.until(lambda: publisher.get_subscription_count() and self.verdicts[camera])
        self.spin(0.5)
        return publisher

    def verdict_for(self, header, camera="front"):
        return self.until(lambda: [m for m in self.verdicts[camera] if m.header == header])[0]

    def status(self, name, text=""):
        """The next diagnostic status of this name whose message holds `text`."""
        self.diagnostics.clear()
        return self.until(
            lambda: [
                status
                for message in self.diagnostics
                for status in message.status
                if status.name == name and text in status.message
            ]
        )[0]

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        self.spin(0.3)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        return future.result()
