import re
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from metatoken_node import MetaTokenError
from metatoken_node.recordings.ros_images import compressed_pixels, raw_pixels

RGB = np.empty((64, 96, 3), np.uint8)
RGB[:32], RGB[32:] = (220, 120, 40), (30, 60, 200)
# BT.601 with video range, from the standard's equations.
Y, U, V = np.moveaxis(
    RGB @ np.array([[0.257, -0.148, 0.439], [0.504, -0.291, -0.368], [0.098, 0.439, -0.071]])
    + (16, 128, 128),
    -1,
    0,
).astype(np.uint8)
OPAQUE = np.full((64, 96, 1), 255, np.uint8)


def bayer(pattern):
    samples = np.empty(RGB.shape[:2], np.uint8)
    for index, colour in enumerate(pattern):
        cells = np.s_[index // 2 :: 2, index % 2 :: 2]
        samples[cells] = RGB[cells][..., "rgb".index(colour)]
    return samples


def planar(first, second):
    return np.vstack([Y, np.dstack([first[::2, ::2], second[::2, ::2]]).reshape(32, 96)])


UYVY = np.dstack([U[:, ::2], Y[:, ::2], V[:, ::2], Y[:, 1::2]])
YUYV = np.dstack([Y[:, ::2], U[:, ::2], Y[:, 1::2], V[:, ::2]])
PATTERNS = ("rggb", "bggr", "gbrg", "grbg")
SAMPLES = {
    "rgb8": RGB,
    "BGR8": RGB[..., ::-1],
    "8UC3": RGB[..., ::-1],
    "rgba8": np.dstack([RGB, OPAQUE]),
    "bgra8": np.dstack([RGB[..., ::-1], OPAQUE]),
    "rgb16": RGB.astype("<u2") * 257,
    "bgra16": np.dstack([RGB[..., ::-1].astype("<u2") * 16, OPAQUE.astype("<u2") * 257]),
    "yuv422": UYVY,
    "uyvy": UYVY,
    "yuv422_yuy2": YUYV,
    "yuyv": YUYV,
    "nv12": planar(U, V),
    "nv21": planar(V, U),
    **{f"bayer_{pattern}8": bayer(pattern) for pattern in PATTERNS},
    **{f"bayer_{pattern}16": bayer(pattern).astype(">u2") * np.uint16(16) for pattern in PATTERNS},
}


def message(encoding, samples, padding=0):
    rows = np.frombuffer(samples.tobytes(), np.uint8).reshape(len(samples), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    return SimpleNamespace(
        height=64,
        width=96,
        encoding=encoding,
        is_bigendian=samples.dtype.byteorder == ">",
        step=rows.shape[1],
        data=rows.tobytes(),
    )


def assert_right_colours(image):
    assert image.shape == RGB.shape
    assert np.abs(image[[10, 50], 40].astype(int) - RGB[[10, 50], 40]).max() <= 4


@pytest.mark.parametrize("encoding", SAMPLES)
def test_every_encoding_gives_the_right_colours_padded_or_not(encoding):
    image = raw_pixels(message(encoding, SAMPLES[encoding]))
    assert_right_colours(image)
    assert np.array_equal(raw_pixels(message(encoding, SAMPLES[encoding], padding=7)), image)


@pytest.mark.parametrize(
    ("encoding", "samples"),
    [
        ("mono8", RGB[..., 0]),
        ("mono16", RGB[..., 0].astype("<u2") * 256),
        ("mono16", (RGB[..., 0].astype("<u2") * 16).astype(">u2")),
    ],
)
def test_grey_keeps_its_brightness(encoding, samples):
    assert np.array_equal(raw_pixels(message(encoding, samples)), RGB[..., [0, 0, 0]])


@pytest.mark.parametrize(
    ("description", "samples"),
    [
        ("jpeg", RGB[..., ::-1]),
        ("PNG", RGB[..., ::-1]),
        ("rgb8; jpeg compressed bgr8", RGB[..., ::-1]),
        ("rgb8; png compressed rgb8", RGB),
        ("bayer_rggb8; jpeg compressed bgr8", RGB[..., ::-1]),
        ("rgb8; tiff compressed ", RGB),
        ("rgba8; tiff compressed ", np.dstack([RGB, OPAQUE])),
        ("bgr8; tiff compressed ", RGB[..., ::-1]),
        ("rgb16; tiff compressed ", RGB.astype("<u2") * 16),
        ("rgb16; png compressed bgr16", RGB[..., ::-1].astype("<u2") * 16),
        ("bayer_rggb8; png compressed ", bayer("rggb")),
        ("bayer_grbg8; png compressed mono8", bayer("grbg")),
    ],
)
def test_every_compressed_format_gives_the_right_colours(description, samples):
    _, data = cv2.imencode(f".{re.search('jpeg|png|tiff', description.lower())[0]}", samples)
    assert_right_colours(compressed_pixels(SimpleNamespace(format=description, data=bytes(data))))


def test_a_bayer_image_that_was_made_grey_is_not_demosaiced_again():
    grey = np.random.default_rng(0).integers(0, 256, (64, 96), np.uint8)
    data = bytes(cv2.imencode(".jpg", grey)[1])
    image = compressed_pixels(
        SimpleNamespace(format="bayer_rggb8; jpeg compressed mono8", data=data)
    )
    assert not np.ptp(image, axis=2).any()


def test_a_step_of_nought_is_taken_only_with_whole_unpadded_rows():
    assert_right_colours(raw_pixels(SimpleNamespace(**vars(message("rgb8", RGB)) | {"step": 0})))
    with pytest.raises(MetaTokenError, match="rows of 0"):
        raw_pixels(SimpleNamespace(**vars(message("rgb8", RGB, padding=4)) | {"step": 0}))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"data": bytes(30)}, "truncated"),
        ({"step": 10}, "truncated"),
        ({"encoding": "32FC1"}, "32FC1"),
        ({"width": 0}, "empty"),
        ({"encoding": "nv12", "width": 95}, "even"),
    ],
)
def test_a_bad_message_is_named(change, named):
    with pytest.raises(MetaTokenError, match=named):
        raw_pixels(SimpleNamespace(**vars(message("rgb8", RGB)) | change))


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_damaged_messages_raise_nothing_but_our_error():
    random, outcomes = np.random.default_rng(3), set()
    files = [cv2.imencode(kind, RGB)[1] for kind in (".jpg", ".png", ".tiff")]
    for _ in range(600):
        raw = message(random.choice(list(SAMPLES)), SAMPLES["rgba8"])
        raw.height, raw.width, raw.step = map(int, random.integers([60, 60, 0], [70, 100, 420]))
        data = files[random.integers(3)].copy()
        data[random.integers(len(data), size=3)] = random.integers(256, size=3)
        packed = SimpleNamespace(format="bayer_rggb8", data=bytes(data[: random.integers(2000)]))
        for read, each in ((raw_pixels, raw), (compressed_pixels, packed)):
            try:
                outcomes.add(read(each).shape[2])
            except MetaTokenError:
                outcomes.add("refused")
    assert outcomes == {3, "refused"}
