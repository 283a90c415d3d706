"""Bags as other recorders and scripts write them."""

import random
import struct
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from containers import (
    ROS1,
    ROS2,
    contents,
    encoded,
    field,
    header_message,
    image_message,
    info_message,
    number_of,
    numbered,
    packets,
    stamps,
    storage_of,
    write_bag,
)
from mcap.writer import Writer
from rosbags import rosbag1, rosbag2

from metatoken_node import MetaTokenError
from metatoken_node.messages.bag_types import FFMPEG_PACKET, make, ros2_types
from metatoken_node.messages.reading import read_lens
from metatoken_node.recordings import Selection, open_recording, open_recordings

IMAGES, STAMPS = numbered(15), stamps(15)
COMPRESSED = "sensor_msgs/msg/CompressedImage"


def write_mcap(path, rows, encoding="cdr", **options):
    """Rows are topic, type, the recorder's time and bytes."""
    with path.open("wb") as file:
        writer, channels = Writer(file, **options), {}
        writer.start("")
        for topic, kind, logged_ns, data in rows:
            if topic not in channels:
                schema = writer.register_schema(kind, encoding, b"")
                channels[topic] = writer.register_channel(topic, encoding, schema)
            writer.add_message(channels[topic], logged_ns, bytes(data), logged_ns)
        writer.finish()
    return path


def row(topic, logged_ns, message):
    return (
        topic,
        message.__msgtype__,
        logged_ns,
        ros2_types().serialize_cdr(message, message.__msgtype__),
    )


def header(stamp_ns):
    return make("std_msgs/Header", stamp=make("builtin_interfaces/Time", **time_of(stamp_ns)))


def time_of(stamp_ns):
    return dict(zip(("sec", "nanosec"), divmod(stamp_ns, 10**9), strict=True))


def video_row(kind, name, stamp_ns, packet):
    data = np.frombuffer(packet, np.uint8)
    fields = {"header": header(stamp_ns), "encoding" if kind == FFMPEG_PACKET else "format": name}
    if kind.startswith("foxglove"):
        fields["timestamp"] = fields.pop("header").stamp
    return row("/cam/image/ffmpeg", stamp_ns, make(kind, data=data, **fields))


def summary(path):
    times, images, damage = contents(path)
    assert not damage
    return times, list(map(number_of, images))


@pytest.mark.parametrize("form", ["sqlite3", "ros1", "mcap", "unindexed", "unchunked"])
@pytest.mark.parametrize("is_shuffled", [True, False])
def test_messages_come_in_time_order_across_topics(tmp_path, form, is_shuffled, monkeypatch):
    monkeypatch.setattr("metatoken_node.recordings.bags.blocks._BLOCK_BYTES", 30_000)
    store, rows = ROS1 if form == "ros1" else ROS2, []
    serialize = store.serialize_ros1 if form == "ros1" else store.serialize_cdr
    for image, stamp_ns in zip(IMAGES, STAMPS, strict=True):
        rows.append(("/image", stamp_ns, image_message(store, image, stamp_ns)))
    for speed, stamp_ns in enumerate(STAMPS):
        odometry = make("nav_msgs/Odometry")
        odometry.header, odometry.twist.twist.linear.x = header_message(store, stamp_ns), speed
        rows.append(("/odom", stamp_ns - 1, odometry))
    if is_shuffled:
        random.Random(0).shuffle(rows)
    rows = [
        (name, each.__msgtype__, at, serialize(each, each.__msgtype__)) for name, at, each in rows
    ]
    if form in ("sqlite3", "ros1"):
        path = tmp_path / "a.bag"
        with rosbag1.Writer(path) if form == "ros1" else rosbag2.Writer(path, version=8) as writer:
            writer.chunk_threshold = 30_000
            links = {each[0]: each[1] for each in rows}
            links = {
                name: writer.add_connection(name, kind, typestore=store)
                for name, kind in links.items()
            }
            for name, _, logged_ns, data in rows:
                writer.write(links[name], logged_ns, data)
    else:
        options = {"use_statistics": form == "mcap", "use_chunking": form != "unchunked"}
        path = write_mcap(tmp_path / "a.mcap", rows, chunk_size=30_000, **options)
    assert summary(path) == (STAMPS, list(range(15)))
    assert [each.motion.speed_mps for each in open_recording(path)] == list(range(15))


@pytest.mark.parametrize("unstamped", [[0], [2], [0, 1, 2]])
def test_a_frame_without_a_stamp_keeps_its_place(tmp_path, unstamped):
    times = [0 if at in unstamped else each for at, each in enumerate(STAMPS)]
    recording = open_recording(write_bag(tmp_path, IMAGES, "mcap", times=times))
    assert [each.stamp_ns for each in recording] == STAMPS
    assert next(Selection(timedelta(seconds=1)).frames(recording))[0] == 10


@pytest.mark.parametrize(
    "names",
    [
        ("drive_20240101", "drive_20240102"),
        ("drive_2024_01_15", "drive_2024_01_16"),
        ("2024-01-01_0930", "2024-01-01_1745"),
        ("drive", "drive_2"),
    ],
)
def test_dated_bags_in_one_folder_are_two(tmp_path, names):
    (folder := tmp_path / "fleet").mkdir()
    for name in names:
        storage_of(write_bag(tmp_path / name, IMAGES, "mcap")).rename(folder / f"{name}.mcap")
    assert [each.frame_count for each in open_recordings(folder, None, None)] == [15, 15]


def test_the_realsense_sdks_bag_gives_its_colour_stream_and_lens(tmp_path):
    colour, depth = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"
    info = replace(info_message(ROS1, 0), distortion_model="Inverse Brown Conrady", R=np.zeros(9))
    rows = [(f"{colour}/info/camera_info", info, b"")]
    for image, stamp_ns in zip(IMAGES, STAMPS, strict=True):
        message = image_message(ROS1, image, stamp_ns)
        rows += [
            (f"{each}/image/data", message, struct.pack("<f", 0.001)) for each in (colour, depth)
        ]
    with rosbag1.Writer(path := tmp_path / "a.bag") as writer:
        links = {name: each.__msgtype__ for name, each, _ in rows}
        links = {
            name: writer.add_connection(name, kind, typestore=ROS1) for name, kind in links.items()
        }
        for at, (name, each, extra) in enumerate(rows, 1):
            writer.write(
                links[name], at, bytes(ROS1.serialize_ros1(each, each.__msgtype__)) + extra
            )
    assert summary(path) == (STAMPS, list(range(15)))
    assert open_recording(path).lens.model == "plumb_bob"


def test_ros1_messages_in_mcap_are_read(tmp_path):
    messages = (image_message(ROS1, *each, "PNG") for each in zip(IMAGES, STAMPS, strict=True))
    rows = [
        ("/c", "sensor_msgs/CompressedImage", 1, ROS1.serialize_ros1(each, COMPRESSED))
        for each in messages
    ]
    assert summary(write_mcap(tmp_path / "a.mcap", rows, "ros1")) == (STAMPS, list(range(15)))


@pytest.mark.parametrize("name", ["CompressedImage", "RawImage", "CompressedVideo"])
def test_foxgloves_protobuf_gives_frames_stamps_and_the_lens(tmp_path, name):
    def fixed(number, value):
        return bytes([number << 3 | 5]) + struct.pack("<I", value)

    size, video = fixed(2, 96) + fixed(3, 64), packets(IMAGES)
    bodies = {
        "CompressedImage": lambda at: field(2, encoded(IMAGES[at])) + field(3, b"png"),
        "RawImage": lambda at: (
            size + field(4, b"rgb8") + fixed(5, 288) + field(6, IMAGES[at].tobytes())
        ),
        "CompressedVideo": lambda at: field(3, video[at]) + field(4, b"h264"),
    }
    lens = size + field(6, struct.pack("<9d", 80, 0, 48, 0, 80, 32, 0, 0, 1))
    rows = [("/cam/camera_info", "foxglove.CameraCalibration", 0, lens)]
    for at, stamp_ns in enumerate(STAMPS):
        stamp = field(1, field(1, stamp_ns // 10**9) + field(2, stamp_ns % 10**9))
        rows.append(("/cam/image", f"foxglove.{name}", at, stamp + bodies[name](at)))
    path = write_mcap(tmp_path / "a.mcap", rows, "protobuf")
    assert summary(path) == (STAMPS, list(range(15)))
    assert open_recording(path).lens.projection[0] == 80


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize(
    ("kind", "name", "encoder"),
    [
        (FFMPEG_PACKET, "h264_nvenc", "libx264"),
        (FFMPEG_PACKET, "hevc;yuv420p;bgr8", "libx265"),
        ("foxglove_msgs/msg/CompressedVideo", "h265", "libx265"),
        (COMPRESSED, "H264", "libx264"),
    ],
)
def test_video_in_a_bag_survives_frames_being_passed_over(tmp_path, kind, name, encoder, b_frames):
    video = zip(STAMPS, packets(IMAGES, encoder, b_frames), strict=True)
    path = write_mcap(tmp_path / "a.mcap", [video_row(kind, name, *each) for each in video])
    assert summary(path) == (STAMPS, list(range(15)))
    chosen = list(Selection(3, live_rate_hz=3).frames(open_recording(path)))
    assert (
        [number_of(frame.image) for _, frame in chosen]
        == [at for at, _ in chosen]
        == [3, 6, 9, 12, 14]
    )


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
@pytest.mark.parametrize(
    ("missing", "lost"), [(0, [1, 2, 3, 4]), (7, [8, 9]), (9, []), (5, [6, 7, 8, 9])]
)
def test_after_a_missing_packet_frames_are_lost_up_to_the_keyframe(
    tmp_path, encoder, missing, lost
):
    kept, video = [at for at in range(15) if at != missing], packets(IMAGES, encoder)
    rows = [video_row(COMPRESSED, encoder, STAMPS[at], video[at]) for at in kept]
    times, numbers = summary(write_mcap(tmp_path / "a.mcap", rows))
    assert times == [STAMPS[at] for at in kept]
    assert numbers == [None if at in lost else at for at in kept]


def test_parameter_sets_in_a_message_of_their_own_are_no_frame(tmp_path):
    first, *rest = packets(IMAGES[:3])
    start = first.index(b"\0\0\1\x65")
    video = zip([STAMPS[0], *STAMPS[:3]], [first[:start], first[start:], *rest], strict=True)
    path = write_mcap(tmp_path / "a.mcap", [video_row(COMPRESSED, "h264", *each) for each in video])
    assert summary(path) == (STAMPS[:3], [0, 1, 2])


@pytest.mark.parametrize(
    ("kind", "encoding", "named"),
    [
        ("theora_image_transport/msg/Packet", "cdr", "theora_image_transport/msg/Packet"),
        ("foxglove.CompressedImage", "flatbuffer", "foxglove.CompressedImage as flatbuffer"),
    ],
)
def test_a_type_that_is_not_read_is_named(tmp_path, kind, encoding, named):
    rows = [(f"/a{at}", "std_msgs/msg/Bool", 1, b"") for at in range(9)] + [("/cam", kind, 1, b"")]
    for topic in (None, "cam"):
        with pytest.raises(MetaTokenError, match=named):
            open_recording(write_mcap(tmp_path / "a.mcap", rows, encoding), topic=topic)


def test_binning_that_changes_the_shape_is_read():
    lens = read_lens(replace(info_message(ROS2, 0), binning_x=2)).for_images(32, 64)
    assert (lens.size, lens.intrinsics[:6]) == ((32, 64), (40, 0, 16, 0, 80, 40))


def test_a_fisheyes_fifth_coefficient_of_nought_is_dropped():
    info = replace(
        info_message(ROS2, 0), distortion_model="equidistant", d=np.array([0.1, 0, 0, 0, 0])
    )
    lens = read_lens(info).for_images(64, 64)
    assert lens.rays(np.array([[32, 40]]), rectified=False).tolist() == [[0, 0, 1]]
    assert lens.distortion == (0.1, 0, 0, 0)
