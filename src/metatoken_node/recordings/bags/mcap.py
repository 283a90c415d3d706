"""An MCAP file. The layout is that of mcap.dev/spec."""

import io
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from mcap.reader import SeekingReader

from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.bags.blocks import Block, BlockFile, Contents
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


class McapFile(BlockFile):
    def __init__(self, path: Path, report: Report) -> None:
        super().__init__(path, report)
        self._kinds: dict[int, str] = {}
        self._channels: dict[int, tuple[Topic, str]] = {}

    def indexed(self) -> Contents | None:
        with self.path.open("rb") as file:
            summary = SeekingReader(file, record_size_limit=LARGEST_RECORD_BYTES).get_summary()
        if not (summary and summary.statistics and summary.chunk_indexes):
            return None
        self._kinds = {key: each.name for key, each in summary.schemas.items()}
        for key, each in summary.channels.items():
            self._add_channel(key, each.schema_id, each.topic, each.message_encoding)
        counts = Counter[Topic]()
        for key, count in summary.statistics.channel_message_counts.items():
            counts[self._channels[key][0]] += count
        blocks = [
            Block(
                each.chunk_start_offset,
                each.message_start_time,
                {self._channels[key][0] for key in each.message_index_offsets or self._channels},
            )
            for each in summary.chunk_indexes
        ]
        is_inside = max(each.offset for each in blocks) < self.path.stat().st_size
        is_whole = counts and is_inside and len(blocks) == summary.statistics.chunk_count
        return Contents(counts, blocks) if is_whole else None

    def walk(self, file: IO[bytes], offset: int, end: float) -> Iterator[tuple[int, Entry]]:
        path, start, is_lost = self.path, offset, False
        if not offset and read_up_to(path, file, len(MAGIC)) != MAGIC:
            raise MetaTokenError(f"{path}: not an MCAP file")
        offset = offset or len(MAGIC)
        for code, body, size in _records(path, file):
            is_whole, start = len(body) == size, start if code == _INDEX else offset
            if code in (_DATA_END, _FOOTER):
                return
            if code == _CHUNK:
                records, is_sound = _unpack_chunk(path, body)
                # The start of a chunk that is cut off is good; no part of a damaged one need be.
                if is_lost := is_whole and not is_sound:
                    self.report(damaged_chunk(path, offset))
                for inner, inner_body, inner_size in _records(path, io.BytesIO(records), False):
                    if len(inner_body) == inner_size and not (is_lost and inner == _MESSAGE):
                        yield from ((start, each) for each in self._take(inner, inner_body))
            elif is_whole and (code != _INDEX or is_lost):
                yield from ((start, each) for each in self._take(code, body))
            offset += _RECORD.size + size
            if is_whole and offset >= end:
                return
        self.report(cut_off(path))

    def _take(self, code: int, body: bytes) -> Iterator[Entry]:
        """An index record stands for the messages of a lost chunk."""
        try:
            (key,) = struct.unpack_from("<H", body)
            if code == _SCHEMA:
                self._kinds.setdefault(key, _string(body, 2))
            elif code == _CHANNEL:
                schema, size = struct.unpack_from("<HI", body, 2)
                self._add_channel(key, schema, _string(body, 4), _string(body, 8 + size))
            elif code == _MESSAGE and key in self._channels:
                (topic, encoding), head = self._channels[key], _MESSAGE_HEAD.unpack_from(body)
                yield Entry(topic, head[2], body[_MESSAGE_HEAD.size :], encoding)
            elif code == _INDEX and key in self._channels:
                for logged_ns, _ in struct.iter_unpack("<QQ", body[6:]):
                    yield Entry(self._channels[key][0], logged_ns, b"")
        except struct.error:
            return

    def _add_channel(self, key: int, schema: int, name: str, encoding: str) -> None:
        kind = self._kinds.get(schema, "")
        if encoding not in ("cdr", "ros1", "protobuf"):
            kind = f"{kind} as {encoding}"
        elif kind.count("/") == 1:
            kind = kind.replace("/", "/msg/")
        self._channels.setdefault(key, (Topic(name, kind), encoding))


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
