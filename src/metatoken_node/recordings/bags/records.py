"""What the three storage formats share: their entries, and reading that stays within the limit."""

import bz2
import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import lz4.frame

from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.frames import check_record_size

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
UNPACKING_ERRORS = (EOFError, OSError, RuntimeError, zstd.ZstdError)
_OPENERS: dict[str, Callable[[Any], Any]] = {
    "zstd": zstd.open,
    "lz4": lz4.frame.open,
    "bz2": bz2.open,
}
_BLOCK_BYTES = 1 << 20

Report = Callable[[str], None]
"""Takes a line on damage that reading has gone past."""


class Topic(NamedTuple):
    name: str
    kind: str
    """As ROS 2 spells it, such as `sensor_msgs/msg/Image`."""


class Entry(NamedTuple):
    topic: Topic
    logged_ns: int
    data: bytes
    """Empty if the message is lost."""
    encoding: str = "cdr"
    """As MCAP names it, such as `ros1` or `protobuf`."""


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def opened(path: Path) -> IO[bytes]:
    """Unpacked, if the whole file is compressed."""
    file: Any = zstd.open(path) if start_of(path).startswith(ZSTD_MAGIC) else path.open("rb")
    return file  # type: ignore[no-any-return]


def unpacking(path: Path, compression: str, source: IO[bytes]) -> IO[bytes]:
    if compression in ("", "none"):
        return source
    if compression not in _OPENERS:
        raise MetaTokenError(f"{path}: the compression {compression!r:.20} is not supported")
    stream: IO[bytes] = _OPENERS[compression](source)
    return stream


def read_up_to(path: Path, stream: IO[bytes], size: int | None = None) -> bytes:
    """`size` bytes or, without one, all. Fewer where the stream is cut off or damaged."""
    check_record_size(path, size or 0)
    taken = io.BytesIO()
    try:
        while size is None or taken.tell() < size:
            wanted = _BLOCK_BYTES if size is None else min(size - taken.tell(), _BLOCK_BYTES)
            # Unlike read, read1 gives what it could unpack before it meets the damage.
            if not taken.write(stream.read1(wanted)):  # type: ignore[attr-defined]
                break
            check_record_size(path, taken.tell())
    except UNPACKING_ERRORS:
        pass
    return taken.getvalue()


def damaged_chunk(path: Path, offset: int) -> str:
    return f"{path}: the chunk at byte {offset} is damaged, and its messages are lost"
