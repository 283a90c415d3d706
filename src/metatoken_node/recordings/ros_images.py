"""The pixels of `sensor_msgs/Image` and `CompressedImage`, without `cv_bridge` or ROS itself."""

import re
from typing import Any, Protocol

import cv2
import numpy as np

from metatoken_node.camera.regions import check_frame_limit
from metatoken_node.errors import CorruptImageError, MetaTokenError
from metatoken_node.recordings.images import as_rgb, decode_image, to_bytes
from metatoken_node.types import Pixels

# OpenCV names a Bayer pattern by its second row and column, and ROS by its first.
_BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
}
_ANY_DEPTH: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{name: (1, conversion) for name, conversion in _BAYER.items()},
}
# Bytes in a sample, samples in a pixel, and OpenCV's conversion to RGB.
_ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    **{f"{name}{8 * size}": (size, *rest) for name, rest in _ANY_DEPTH.items() for size in (1, 2)},
    "uyvy": (1, 2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (1, 2, cv2.COLOR_YUV2RGB_YUY2),
    "nv12": (1, 1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (1, 1, cv2.COLOR_YUV2RGB_NV21),
}
_ALIASES = {
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
}
# For a JPEG in mono8, image_transport has turned the pattern into grey already.
_BAYER_FILE = re.compile(r"bayer_[rgb]{4}(?!.*jpe?g compressed mono)")
# It encodes with OpenCV, which takes any three channels to be BGR, and converts none for a TIFF.
_SWAPPED_FILE = re.compile(r"compressed rgb|^rgba?\d+; *tiff? compressed *$")


class RawImage(Protocol):
    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: Any


class CompressedImage(Protocol):
    format: str
    data: Any


def raw_pixels(message: RawImage) -> Pixels:
    """RGB, (height, width, 3)."""
    height, width, step = message.height, message.width, message.step
    encoding = _ALIASES.get(message.encoding.lower(), message.encoding.lower())
    if encoding not in _ENCODINGS:
        raise MetaTokenError(f"the encoding {message.encoding!r} is not supported")
    check_frame_limit(width, height)
    if not width * height:
        raise CorruptImageError("the image is empty")
    sample_bytes, channels, conversion = _ENCODINGS[encoding]
    has_chroma_plane = encoding.startswith("nv")
    if (width % 2 and (has_chroma_plane or channels == 2)) or (height % 2 and has_chroma_plane):
        raise CorruptImageError(f"{encoding} needs even sides, not {width}x{height}")
    rows, row_bytes = (
        height * 3 // 2 if has_chroma_plane else height,
        width * channels * sample_bytes,
    )
    # Some simulators leave it at 0. Data of just the right length shows that rows are unpadded.
    step = step or (row_bytes if len(message.data) == rows * row_bytes else 0)
    if step < row_bytes or len(message.data) < rows * step:
        raise CorruptImageError(
            f"the image is truncated: {width}x{height} {encoding} needs "
            f"{rows * max(step, row_bytes)} bytes, but has {len(message.data)} in rows of {step}"
        )
    padded = np.frombuffer(message.data, np.uint8, rows * step).reshape(rows, step)
    samples = padded[:, :row_bytes]
    if sample_bytes == 2:
        wide = samples.view(">u2" if message.is_bigendian else "<u2").reshape(rows, width, channels)
        samples = to_bytes(wide[..., :3])
        if channels == 4:  # Alpha was left out, since it would set the depth.
            channels, conversion = _ANY_DEPTH[encoding[:3]]
    pixels = samples.reshape(rows, width, channels)
    return pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion))


def compressed_pixels(message: CompressedImage) -> Pixels:
    """RGB. `format` is like `jpeg`, or `rgb8; jpeg compressed bgr8`, or names a Bayer pattern."""
    description = message.format.lower()
    if re.search("compresseddepth|av1|vp[89]|mpeg|theora|zstd", description):
        raise MetaTokenError(f"the format {message.format!r} is not supported")
    image = decode_image(bytes(message.data))
    if image.ndim == 2 and (pattern := _BAYER_FILE.search(description)):
        if pattern[0] not in _BAYER:
            raise MetaTokenError(f"the format {message.format!r} is not supported")
        return np.asarray(cv2.cvtColor(image, _BAYER[pattern[0]]))
    if image.ndim == 3 and _SWAPPED_FILE.search(description):
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
    return as_rgb(image)


def is_plain_file(message: CompressedImage) -> bool:
    """Whether its data has the right colours in any image viewer."""
    return not any(each.search(message.format.lower()) for each in (_BAYER_FILE, _SWAPPED_FILE))
