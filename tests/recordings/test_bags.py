import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
from containers import ROS2, contents, cut, image_message, specks, stamps, storage_of, write_bag
from mcap.writer import CompressionType, Writer

from metatoken_node import MetaTokenError
from metatoken_node.config import CameraConfig
from metatoken_node.recordings import open_recording

IMAGES = specks(10)
KINDS = (
    "sqlite3 sqlite3+file sqlite3+message "
    "mcap mcap+file mcap+message mcap+storage ros1 ros1+bz2 ros1+lz4"
)


def foxglove_mcap(path, compression, **options):
    """From MCAP's own library, which adds checksums."""
    with path.open("wb") as file:
        writer = Writer(file, compression=compression, **options)
        writer.start("ros2")
        kind = "sensor_msgs/msg/Image"
        channel = writer.register_channel(
            "/image", "cdr", writer.register_schema(kind, "ros2msg", b"")
        )
        for image, stamp_ns in zip(IMAGES, stamps(10), strict=True):
            data = ROS2.serialize_cdr(image_message(ROS2, image, stamp_ns), kind)
            writer.add_message(channel, stamp_ns, bytes(data), stamp_ns)
        writer.finish()
    return path


@pytest.mark.parametrize("compressed", [None, "PNG"])
@pytest.mark.parametrize("kind", KINDS.split())
def test_every_bag_and_its_lone_file_give_the_frames_and_the_lens(tmp_path, kind, compressed):
    bag = write_bag(tmp_path, IMAGES, kind, compressed=compressed)
    for path in (bag, storage_of(bag)):
        times, images, damage = contents(path)
        assert (times, damage) == (stamps(10), [])
        assert np.array_equal(images, IMAGES)
        assert open_recording(path).lens.intrinsics[5] == 40


@pytest.mark.parametrize("kind", ["sqlite3", "mcap"])
def test_split_files_play_in_order_without_metadata_or_a_last_empty_file(tmp_path, kind):
    bag = tmp_path / "Odd name #1?"
    bag.mkdir()
    for part, number in enumerate((2, 10)):
        span = slice(5 * part, 5 * part + 5)
        file = storage_of(
            write_bag(tmp_path / str(part), IMAGES[span], kind, times=stamps(10)[span])
        )
        file.rename(bag / f"run_{number}{file.suffix.upper()}")
    (bag / f"run_11{file.suffix}").touch()
    times, images, damage = contents(bag)
    assert times == stamps(10)
    assert np.array_equal(images, IMAGES)
    assert "cut off" in damage[0]


def test_metadata_that_disagrees_on_qos_or_count_hides_no_frame(tmp_path):
    metadata = write_bag(tmp_path, IMAGES, "sqlite3") / "metadata.yaml"
    text = metadata.read_text().replace("profiles: []", "profiles: '- history: 3'")
    metadata.write_text(text.replace("message_count: 10", "message_count: 12"))
    times, _, [damage] = contents(metadata)
    assert times == stamps(10)
    assert "10 of the 12 images" in damage


def test_several_image_topics_give_a_list_to_choose_from(tmp_path):
    bag = write_bag(tmp_path, IMAGES, "mcap", topics=("/a/image", "/b/image"))
    with pytest.raises(MetaTokenError, match=r"--topic: /a/image \(10 messages\), /b/image"):
        open_recording(bag)
    assert open_recording(bag, topic="b/image").frame_count == 10
    assert open_recording(bag, camera=CameraConfig(topic="/b/image")).frame_count == 10


def test_a_bag_without_images_says_what_it_has(tmp_path):
    with pytest.raises(
        MetaTokenError, match=r"that we read; it has /cam/camera_info \(sensor_msgs"
    ):
        open_recording(write_bag(tmp_path, IMAGES, "mcap", topics=()))


def test_a_driver_that_stamps_nothing_is_timed_by_the_recorder(tmp_path):
    bag = write_bag(tmp_path, IMAGES, "mcap", times=[0] * 10)
    assert contents(bag)[0] == [stamp + 5_000_000 for stamp in stamps(10)]


@pytest.mark.parametrize("share", [0.55, 0.75, 0.95])
@pytest.mark.parametrize("kind", ["sqlite3", "mcap", "mcap+message", "ros1"])
def test_a_bag_that_is_cut_off_yields_every_whole_frame(tmp_path, kind, share):
    images = specks(10, 256)
    bag = write_bag(tmp_path, images, kind)
    cut(storage_of(bag), share)
    (bag / "metadata.yaml").unlink() if bag.is_dir() else None
    _, found, damage = contents(bag)
    assert np.array_equal(found, images[: int(10 * share)])
    assert "was cut off" in damage[-1]


@pytest.mark.parametrize(
    "kind", ["mcap+storage", "mcap+file", "sqlite3+file", "ros1+lz4", "ros1+bz2"]
)
def test_a_compressed_bag_that_is_cut_off_loses_at_most_a_block(tmp_path, kind):
    images = specks(10, 256)
    bag = write_bag(tmp_path, images, kind)
    cut(storage_of(bag), 0.55)
    _, found, damage = contents(bag)
    assert len(found) >= 4
    assert np.array_equal(found, images[: len(found)])
    assert "was cut off" in damage[-1]


def test_a_ros1_chunk_that_was_never_closed_is_read(tmp_path):
    bag = write_bag(tmp_path, IMAGES[:3], "ros1")
    data = bytearray(bag.read_bytes())
    chunk = 4096 + 13
    size_at = chunk + 4 + struct.unpack_from("<I", data, chunk)[0]
    end = size_at + 4 + struct.unpack_from("<I", data, size_at)[0]
    data[size_at : size_at + 4] = bytes(4)
    (tmp_path / "drive.bag.active").write_bytes(data[:end])
    _, found, damage = contents(tmp_path / "drive.bag.active")
    assert np.array_equal(found, IMAGES[:3])
    assert "was cut off" in damage[-1]


def test_messages_still_in_the_write_ahead_log_are_read(tmp_path):
    bag = write_bag(tmp_path, IMAGES[:1], "sqlite3")
    with closing(sqlite3.connect(storage_of(bag), isolation_level=None)) as recorder:
        recorder.execute("PRAGMA journal_mode=WAL")
        recorder.execute(
            "INSERT INTO messages SELECT 9, topic_id, timestamp, data FROM messages WHERE id=1"
        )
        assert np.array_equal(contents(bag)[1], [IMAGES[0]] * 2)


@pytest.mark.parametrize("compression", list(CompressionType))
def test_a_damaged_chunk_becomes_lost_frames_and_reading_goes_on(tmp_path, compression):
    path = foxglove_mcap(tmp_path / "a.mcap", compression, chunk_size=1000)
    data = bytearray(path.read_bytes())
    data[len(data) * 45 // 100] ^= 0xFF
    path.write_bytes(data)
    times, images, [damage] = contents(path)
    assert times == stamps(10)
    assert [image is None for image in images] == [index == 4 for index in range(10)]
    assert "damaged" in damage


def test_an_mcap_without_chunks_is_read(tmp_path):
    path = foxglove_mcap(tmp_path / "a.mcap", CompressionType.NONE, use_chunking=False)
    assert np.array_equal(contents(path)[1], IMAGES)


def test_a_record_past_the_limit_is_refused_unread(tmp_path):
    (tmp_path / "a.mcap").write_bytes(b"\x89MCAP0\r\n" + struct.pack("<BQ", 6, 600 << 20))
    with pytest.raises(
        MetaTokenError, match=r"a\.mcap: holds a record of 600 MB; the limit is 512"
    ):
        open_recording(tmp_path / "a.mcap")


def test_a_message_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    bag = write_bag(tmp_path, [np.zeros((2000, 2000, 3), np.uint8)], "sqlite3+message")
    monkeypatch.setattr("metatoken_node.recordings.frames.LARGEST_RECORD_BYTES", 2 << 20)
    with pytest.raises(MetaTokenError, match="record of 3 MB; the limit is 2 MB"):
        open_recording(bag)
