"""A ROS 2 bag of one camera and, if there are any, the node's own topics."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

from rosbags.rosbag2 import StoragePlugin, Writer

from metatoken_node.camera.lens import Lens
from metatoken_node.errors import MetaTokenError
from metatoken_node.messages import bag_types
from metatoken_node.messages.building import Builder
from metatoken_node.messages.cloud import cloud_message
from metatoken_node.messages.topics import Topics, beside
from metatoken_node.outputs import foxglove
from metatoken_node.outputs.steps import Step
from metatoken_node.recordings.encoding import image_message
from metatoken_node.recordings.frames import Description, Frame
from metatoken_node.types import FrameResult, Observation, Pixels

METADATA_VERSION: Final = 8  # The last that Humble opens.


class BagWriter:
    def __init__(
        self,
        folder: Path,
        topics: Topics,
        frame_id: str,
        storage: str = "mcap",
        lossless: bool = False,
    ) -> None:
        """`folder` must not exist yet."""
        if storage == "sqlite3" and re.search("[?#%]", str(folder)):  # rosbags makes a URI of it.
            raise MetaTokenError(f"{folder}: SQLite cannot take ?, # or % here; use --storage mcap")
        self._topics, self._frame_id = topics, frame_id
        self._form = "raw" if not topics.is_compressed else "lossless" if lossless else "small"
        self._build = Builder(bag_types.make)
        self._connections: dict[str, Any] = {}
        self._logged_ns = 0
        plugin = StoragePlugin[storage.upper()]
        self._writer = Writer(folder, version=METADATA_VERSION, storage_plugin=plugin)
        with self._storing():
            self._writer.open()

    def describe(self, description: Description, stamp_ns: int) -> None:
        """What no standard message carries, so that the bag replays as its source does."""
        text = description.model_dump_json(exclude_none=True)
        message = bag_types.make("std_msgs/String", data=text)
        self._write(beside(self._topics.image, "description"), stamp_ns, message)

    def write_frame(self, frame: Frame, image: Pixels | None, lens: Lens | None) -> None:
        build, topics, stamp_ns = self._build, self._topics, frame.stamp_ns
        header = build.header(stamp_ns, self._frame_id)
        if lens and image is not None:
            self._write(topics.info, stamp_ns, build.camera_info(header, lens, *image.shape[1::-1]))
        if frame.motion:
            self._write(topics.odometry, stamp_ns, build.odometry(header, frame.motion))
        if frame.labels is not None:
            self._write(
                beside(topics.image, "labels"), stamp_ns, build.labels(header, frame.labels)
            )
        self._write(
            topics.image, stamp_ns, image_message(build, header, frame, image, form=self._form)
        )

    def write_result(self, observation: Observation, result: FrameResult, valid_ns: int) -> None:
        build, topics, stamp_ns = self._build, self._topics, result.stamp_ns
        header = build.header(stamp_ns, self._frame_id)
        self._write(topics.observations, stamp_ns, build.observation(header, observation, stamp_ns))
        self._write(topics.details, stamp_ns, build.details(header, result))
        self._write(topics.verdicts, stamp_ns, build.verdicts(header, result, valid_ns, True))
        self._write(
            topics.detections, stamp_ns, build.detections(header, result, observation.mounting)
        )
        if cloud := cloud_message(build, header, result, observation.mounting):
            self._write(topics.points, stamp_ns, cloud)
        drawn, placed = foxglove.own_topics(topics)
        self._write(
            drawn, stamp_ns, foxglove.annotations(header.stamp, result, observation.size[0])
        )
        if observation.mounting:
            self._write(placed, stamp_ns, foxglove.markers(header.stamp, result))

    def close(self) -> None:
        with self._storing():
            self._writer.close()

    @contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise MetaTokenError(f"{self._writer.path}: {error}") from None

    def _write(self, topic: str, stamp_ns: int, message: Any) -> None:
        types, kind = bag_types.ros2_types(), message.__msgtype__
        # Players sort by this time, so it must not go back when the camera's clock does.
        self._logged_ns = max(self._logged_ns, stamp_ns)
        with self._storing():
            if topic not in self._connections:
                name = f"/{topic.lstrip('/')}"
                self._connections[topic] = self._writer.add_connection(name, kind, typestore=types)
            self._writer.write(
                self._connections[topic], self._logged_ns, types.serialize_cdr(message, kind)
            )


class BagSink:
    """A replay's frames, each with what the nodes would have published for it."""

    def __init__(self, bag: BagWriter, lens: Lens | None, valid_ns: int) -> None:
        self._bag, self._lens, self._valid_ns = bag, lens, valid_ns

    def write(self, step: Step, result: FrameResult) -> None:
        if step.frame:
            self._bag.write_frame(step.frame, step.image, self._lens)
        self._bag.write_result(step.observation, result, self._valid_ns)

    def close(self) -> None:
        self._bag.close()
