"""A stretch of a bag as a bag of its own, with every topic and its bytes unchanged."""

from itertools import chain
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import QosDurability

from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.bag_types import ros2_types
from metatoken_node.outputs.bag import METADATA_VERSION

# For a bag of Humble or earlier, which holds no definitions, and a type that we do not know.
_UNKNOWN_HASH = f"RIHS01_{'0' * 64}"


def cut_bag(source: Path, stem: Path, start_ns: int, end_ns: int) -> None:
    """The times are the recorder's. Latched topics, such as /tf_static, keep what came earlier."""
    is_ros1 = source.is_file() and source.suffix.lower() in (".bag", ".active")
    try:
        reader: Any = rosbag1.Reader(source) if is_ros1 else rosbag2.Reader(source)
        writer: Any = (
            rosbag1.Writer(stem.with_suffix(".bag"))
            if is_ros1
            else rosbag2.Writer(
                stem, version=METADATA_VERSION, storage_plugin=rosbag2.StoragePlugin.MCAP
            )
        )
        with reader, writer:
            copy = _copy_of_ros1 if is_ros1 else _copy_of_ros2
            own = {}
            for each in reader.connections:
                if (each.topic, each.msgtype) not in own:
                    own[each.topic, each.msgtype] = copy(writer, each)
            latched = list(filter(_is_latched, reader.connections))
            earlier = reader.messages(latched, None, start_ns) if latched else ()
            for each, logged_ns, data in chain(earlier, reader.messages((), start_ns, end_ns + 1)):
                writer.write(own[each.topic, each.msgtype], max(logged_ns, start_ns), data)
    except (rosbag1.ReaderError, rosbag2.ReaderError) as error:
        raise MetaTokenError(f"{source}: cannot be cut without its index ({error})") from None


def _is_latched(connection: Any) -> bool:
    offered = getattr(connection.ext, "offered_qos_profiles", ())
    is_durable = any(each.durability is QosDurability.TRANSIENT_LOCAL for each in offered)
    return is_durable or bool(getattr(connection.ext, "latching", 0)) or connection.msgcount == 1


def _copy_of_ros1(writer: Any, each: Any) -> Any:
    definition = {"msgdef": each.msgdef.data, "md5sum": each.digest}
    return writer.add_connection(each.topic, each.msgtype, **definition, **each.ext._asdict())


def _copy_of_ros2(writer: Any, each: Any) -> Any:
    definition = {"msgdef": each.msgdef.data, "rihs01": each.digest or _UNKNOWN_HASH}
    if not each.msgdef.data and each.msgtype in ros2_types().types:
        definition = {"typestore": ros2_types()}
    return writer.add_connection(each.topic, each.msgtype, **definition, **each.ext._asdict())
