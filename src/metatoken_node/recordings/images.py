"""Image files."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from metatoken_node.camera.regions import check_frame_limit
from metatoken_node.errors import CorruptImageError, MetaTokenError, naming
from metatoken_node.recordings.frames import Frame, Recording
from metatoken_node.types import Pixels

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pnm"}
)
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
# libjpeg also warns of "extraneous bytes", which many webcams put in every healthy frame.
_LOST_DATA = re.compile("premature end|bad (Huffman|arithmetic) code|instead of RST", re.IGNORECASE)


class ImageFile(Recording):
    """A recording of one frame."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.frame_count = 1
        self._image = read_image(path)

    def __iter__(self) -> Iterator[Frame]:
        yield Frame(0, lambda: self._image, None, self.path.read_bytes)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def read_image(path: Path) -> Pixels:
    """RGB, (height, width, 3)."""
    with naming(path):
        return as_rgb(decode_image(path))


def read_stored(file: bytes, where: str) -> Pixels:
    with naming(where):
        return as_rgb(decode_image(file))


def decode_image(source: Path | bytes) -> Pixels:
    """Grey (height, width) or RGB. Pillow refuses a truncated file, which OpenCV pads with grey."""
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        with Image.open(file, formats=_FORMATS) as image:
            check_frame_limit(*image.size)
            if image.format in ("JPEG", "MPO"):
                stored = source if isinstance(source, bytes) else source.read_bytes()
                if loss := lost_jpeg_data(stored):
                    raise CorruptImageError(f"cannot read the image ({loss})")
            is_deep = image.format != "BMP" and re.search(
                ";16|65535", str([each[3] for each in image.tile])
            )
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
                return to_bytes(np.asarray(image))
            if is_deep:  # Of colour it keeps the high byte, which for 12 bits is nearly black.
                return _deep_colour(source if isinstance(source, bytes) else source.read_bytes())
            return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
    except Image.DecompressionBombError as error:
        raise MetaTokenError(str(error)) from None
    except UnidentifiedImageError:
        raise CorruptImageError("not an image of a known format") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise CorruptImageError(f"cannot read the image ({error})") from None


def _deep_colour(file: bytes) -> Pixels:
    samples = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if samples is None:
        raise CorruptImageError("cannot read the image")
    return np.ascontiguousarray(
        (to_bytes(samples) if samples.itemsize == 2 else samples)[..., ::-1], np.uint8
    )


def lost_jpeg_data(file: bytes) -> str | None:
    """libjpeg's words, if it would have to make up a part of the picture. Pillow keeps quiet."""
    try:
        simplejpeg.decode_jpeg(file, "GRAY", min_height=1, min_width=1)
    except ValueError as warning:
        return str(warning) if _LOST_DATA.search(str(warning)) else None
    return None


def to_bytes(samples: NDArray[Any]) -> Pixels:
    """16-bit samples to 8 bits. Drivers put 10, 12 or 14 bits in them without saying which."""
    peak = int(samples.max())
    depth = next((bits for bits in (10, 12, 14) if peak < 1 << bits), 16)
    return np.asarray(samples >> (depth - 8), np.uint8)


def as_rgb(image: Pixels) -> Pixels:
    return np.dstack([image] * 3) if image.ndim == 2 else image
