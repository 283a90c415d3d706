"""An MCAP file, walked from its start. The layout is that of mcap.dev/spec."""

import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.bags.records import (
    Entry,
    Report,
    Topic,
    damaged_chunk,
    read_up_to,
    unpacking,
)
from metatoken_node.recordings.frames import LARGEST_RECORD_BYTES, check_record_size, cut_off

MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _INDEX, _DATA_END = 2, 3, 4, 5, 6, 7, 15
_RECORD, _MESSAGE_HEAD, _CHUNK_HEAD = map(struct.Struct, ("<BQ", "<HIQQ", "<QQQI"))


def mcap_entries(path: Path, file: IO[bytes], report: Report) -> Iterator[Entry]:
    if read_up_to(path, file, len(MAGIC)) != MAGIC:
        raise MetaTokenError(f"{path}: not an MCAP file")
    channels, offset, is_lost = _Channels(), len(MAGIC), False
    for code, body, size in _records(path, file):
        is_whole = len(body) == size
        if code in (_DATA_END, _FOOTER):
            return
        if code == _CHUNK:
            records, is_sound = _unpack_chunk(path, body)
            # The start of a chunk that is cut off is good; no part of a damaged one is sure to be.
            if is_lost := is_whole and not is_sound:
                report(damaged_chunk(path, offset))
            for inner_code, inner_body, inner_size in _records(path, io.BytesIO(records), False):
                if len(inner_body) == inner_size and not (is_lost and inner_code == _MESSAGE):
                    yield from channels.take(inner_code, inner_body)
        elif is_whole and (code != _INDEX or is_lost):
            yield from channels.take(code, body)
        offset += _RECORD.size + size
    report(cut_off(path))


class _Channels:
    def __init__(self) -> None:
        self._kinds: dict[int, str] = {}
        self._topics: dict[int, Topic] = {}

    def take(self, code: int, body: bytes) -> Iterator[Entry]:
        """An index record stands for the messages of a lost chunk."""
        try:
            (key,) = struct.unpack_from("<H", body)
            if code == _SCHEMA:
                self._kinds[key] = _string(body, 2)
            elif code == _CHANNEL:
                (schema,) = struct.unpack_from("<H", body, 2)
                self._topics[key] = Topic(_string(body, 4), self._kinds.get(schema, ""))
            elif code == _MESSAGE and key in self._topics:
                logged_ns = _MESSAGE_HEAD.unpack_from(body)[2]
                yield Entry(self._topics[key], logged_ns, body[_MESSAGE_HEAD.size :])
            elif code == _INDEX and key in self._topics:
                for logged_ns, _ in struct.iter_unpack("<QQ", body[6:]):
                    yield Entry(self._topics[key], logged_ns, b"")
        except struct.error:
            return


def _records(
    path: Path, stream: IO[bytes], refuses: bool = True
) -> Iterator[tuple[int, bytes, int]]:
    """Opcode, body and stated size. The last body may fall short of it."""
    while len(head := read_up_to(path, stream, _RECORD.size)) == _RECORD.size:
        code, size = _RECORD.unpack(head)
        # After a power cut a file may end in zeros, or in a chunk whose size was never filled in.
        if not code or (size > LARGEST_RECORD_BYTES and not refuses):
            return
        yield code, read_up_to(path, stream, None if size == 2**64 - 1 else size), size


def _unpack_chunk(path: Path, body: bytes) -> tuple[bytes, bool]:
    """As much of its records as can be had, and whether that is all of them, unchanged."""
    try:
        _, _, size, checksum = _CHUNK_HEAD.unpack_from(body)
        compression = _string(body, _CHUNK_HEAD.size)
    except struct.error:
        return b"", False
    stream = io.BytesIO(body)
    stream.seek(_CHUNK_HEAD.size + 4 + len(compression) + 8)
    is_stated = 0 < size < 2**64 - 1
    check_record_size(path, size if is_stated else 0)
    records = read_up_to(
        path, unpacking(path, compression, stream), size + 1 if is_stated else None
    )
    return records, len(records) == size and checksum in (0, zlib.crc32(records))


def _string(body: bytes, offset: int) -> str:
    (size,) = struct.unpack_from("<I", body, offset)
    return str(struct.unpack_from(f"{size}s", body, offset + 4)[0], errors="replace")
