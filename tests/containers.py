"""The same frames, written into each kind of container."""

import io
import struct
from fractions import Fraction
from pathlib import Path

import av
import google_crc32c
import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from metatoken_node.recordings import open_recording

START_NS, STEP_NS = 1_600_000_000 * 10**9, 10**8
ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_JAZZY)
# Level with the road but for two degrees down, and 2.1 m above it.
PITCHED = [0.99939, 0, 0.0349, 1.5, 0, 1, 0, 0, -0.0349, 0, 0.99939, 2.1, 0, 0, 0, 1]


def specks(count, side=64):
    """Frames that no codec can shrink, so that each takes its share of a file."""
    return list(np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8))


def encoded(image, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(image).save(file, kind)
    return file.getvalue()


def stamps(count):
    return [START_NS + index * STEP_NS for index in range(count)]


def contents(path, **options):
    """Stamps, images, and what was found damaged."""
    recording = open_recording(path, **options)
    frames = list(recording)
    return [each.stamp_ns for each in frames], [each.image for each in frames], recording.damage


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


def header_message(store, stamp_ns):
    time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
    header = store.types["std_msgs/msg/Header"]
    return header(*([0] if "seq" in header.__annotations__ else []), time, "optical")


def image_message(store, image, stamp_ns, compressed=None):
    if compressed:
        data = np.frombuffer(encoded(image, compressed), np.uint8)
        return store.types["sensor_msgs/msg/CompressedImage"](
            header_message(store, stamp_ns), compressed, data
        )
    height, width = image.shape[:2]
    fields = height, width, "bgr8", 0, 3 * width, image[..., ::-1].flatten()
    return store.types["sensor_msgs/msg/Image"](header_message(store, stamp_ns), *fields)


def info_message(store, stamp_ns):
    k = np.array([80.0, 0, 32, 0, 80, 40, 0, 0, 1])
    roi = store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    fields = 64, 64, "plumb_bob", np.zeros(5), k, np.eye(3).ravel(), np.zeros(12), 0, 0, roi
    return store.types["sensor_msgs/msg/CameraInfo"](header_message(store, stamp_ns), *fields)


def write_bag(folder, images, kind, *, topics=("/cam/image",), times=None, compressed=None):
    """`kind` is a storage with an optional compression, such as `mcap+file` or `ros1+bz2`."""
    storage, _, packing = kind.upper().partition("+")
    if storage == "ROS1":
        store, path, serialize = ROS1, folder / "drive.bag", ROS1.serialize_ros1
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 40_000
        if packing:
            writer.set_compression(rosbag1.Writer.CompressionFormat[packing])
    else:
        store, path, serialize = ROS2, folder / "drive", ROS2.serialize_cdr
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        if packing:
            writer.set_compression(rosbag2.CompressionMode[packing], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for image, logged_ns, stamp_ns in zip(
            images, stamps(len(images)), times or stamps(len(images)), strict=True
        ):
            messages = {
                topic: image_message(store, image, stamp_ns, compressed) for topic in topics
            }
            for topic, message in (
                messages | {"/cam/camera_info": info_message(store, stamp_ns)}
            ).items():
                if topic not in connections:
                    connections[topic] = writer.add_connection(
                        topic, message.__msgtype__, typestore=store
                    )
                writer.write(
                    connections[topic],
                    logged_ns + 5_000_000,
                    serialize(message, message.__msgtype__),
                )
    return path


def storage_of(bag):
    return next(path for path in bag.iterdir() if path.suffix != ".yaml") if bag.is_dir() else bag


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 1) + struct.pack("<d", value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def tfrecord(data, size=None):
    def checksum(part):
        crc = google_crc32c.value(part)
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    length = struct.pack("<Q", size or len(data))
    return length + checksum(length) + data + checksum(data)


def write_waymo_v1(folder, images, kind="PNG"):
    """FRONT has one pedestrian. SIDE_LEFT shows the frames upside down, and is unlabelled."""
    box = field(1, 20.0) + field(2, 30.0) + field(4, 16.0) + field(5, 8.0)
    labels = field(8, field(1, 1) + field(2, field(1, box) + field(3, 2) + field(4, b"a")))
    records = [
        field(2, stamp_ns // 1000)
        + field(4, field(1, 4) + field(2, encoded(image[::-1], kind)))
        + field(4, field(1, 1) + field(2, encoded(image, kind)))
        + labels
        for image, stamp_ns in zip(images, stamps(len(images)), strict=True)
    ]
    (folder / "segment.tfrecord").write_bytes(b"".join(map(tfrecord, records)))
    return folder / "segment.tfrecord"


def write_waymo_v2(folder, images, front=1, side=4, kind="PNG"):
    """As `write_waymo_v1`, with rows out of order, and boxes on the first frame alone."""

    def table(component, rows):
        prefix = f"[{component.title().replace('_', '')}Component]."
        rows = [{(key if "key." in key else prefix + key): row[key] for key in row} for row in rows]
        (folder / component).mkdir(parents=True)
        pyarrow.parquet.write_table(
            pyarrow.Table.from_pylist(rows), folder / component / "s.parquet"
        )

    def keys(camera, stamp_ns):
        return {"key.camera_name": camera, "key.frame_timestamp_micros": stamp_ns // 1000}

    rows = [
        keys(camera, stamp_ns) | {"image": encoded(image[::step], kind)}
        for image, stamp_ns in zip(images, stamps(len(images)), strict=True)
        for camera, step in ((side, -1), (front, 1))
    ]
    table("camera_image", rows[2:] + rows[:2])
    box = {"box.center.x": 20.0, "box.center.y": 30.0, "box.size.x": 8.0, "box.size.y": 16.0}
    table("camera_box", [keys(front, START_NS) | box | {"type": code} for code in (2, 1)])
    height, width = images[0].shape[:2]
    lens = {"f_u": 80.0, "f_v": 80.0, "c_u": width / 2, "c_v": height / 2}
    lens |= dict.fromkeys(("k1", "k2", "p1", "p2", "k3"), 0.0)
    mounting = {"width": width, "height": height, "extrinsic.transform": list(map(float, PITCHED))}
    intrinsic = {f"intrinsic.{key}": value for key, value in lens.items()}
    table("camera_calibration", [{"key.camera_name": front} | mounting | intrinsic])
    return folder


def write_preper(folder, images):
    sequence = Path(folder, "scenario_1", "sequence_2")
    sequence.mkdir(parents=True)
    for image, stamp_ns in zip(images, stamps(len(images)), strict=True):
        (sequence / f"{stamp_ns}.png").write_bytes(encoded(image))
    return folder


def packets(images, encoder="libx264", b_frames=0):
    """Annex B, in decoding order, with a keyframe every five frames."""
    codec = av.CodecContext.create(encoder, "w")
    (codec.height, codec.width), codec.time_base = images[0].shape[:2], Fraction(1, 10)
    settings = f"bframes={b_frames}:b-adapt=0:keyint=5:scenecut=0:open-gop=0:repeat-headers=1"
    codec.pix_fmt, codec.thread_count = "yuv420p", 1
    codec.options = {
        "x264-params": settings,
        "x265-params": f"{settings}:log-level=none:pools=none",
    }
    frames = [av.VideoFrame.from_ndarray(image, "rgb24") for image in images]
    return [bytes(each) for frame in (*frames, None) for each in codec.encode(frame)]


def numbered(count, size=(96, 64)):
    """Red on the left, and on the right a grey whose level is the frame's number."""
    images = np.zeros((count, *size[::-1], 3), np.uint8)
    images[:, :, : size[0] // 2, 0] = 200
    images[:, :, size[0] // 2 :] = 20 + 8 * np.arange(count)[:, None, None, None]
    return list(images)


def number_of(image):
    if image is None:
        return None
    assert image[0, 0, 0] > 150 > image[0, 0, 2]
    return round((image[-8:, -8:].mean() - 20) / 8)
