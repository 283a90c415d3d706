"""A ROS 1 bag of format 2.0."""

import io
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from rosbags.rosbag1.reader import Header, Reader, ReaderError, RecordType
from rosbags.typesys.msg import normalize_msgtype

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
from metatoken_node.recordings.frames import cut_off

MAGIC = b"#ROSBAG V2.0\n"
_LARGEST_HEADER_BYTES = 1 << 20
_UNREADABLE = (ReaderError, ValueError, struct.error)


class Ros1File(BlockFile):
    def __init__(self, path: Path, report: Report) -> None:
        super().__init__(path, report)
        self._topics: dict[int, Topic] = {}
        self._index_offset = 0

    def indexed(self) -> Contents | None:
        with Reader(self.path) as reader, self.path.open("rb") as file:
            file.seek(len(MAGIC))
            self._take_header(next(_records(self.path, file))[0])
            counts, starts_ns = Counter[Topic](), dict[int, int]()
            for each in reader.connections:
                self._topics[each.id] = Topic(each.topic, each.msgtype)
                counts[self._topics[each.id]] += each.msgcount
                for time_ns, offset, _ in reader.indexes[each.id]:
                    starts_ns[offset] = min(time_ns, starts_ns.get(offset, time_ns))
            blocks = [
                Block(
                    each.pos,
                    starts_ns[each.pos],
                    {self._topics[at] for at in each.connection_counts},
                )
                for each in reader.chunk_infos
            ]
        return Contents(counts, blocks)

    def walk(self, file: IO[bytes], offset: int, end: float) -> Iterator[tuple[int, Entry]]:
        path, start, is_lost = self.path, offset, False
        file.seek(offset or len(MAGIC))
        try:
            for header, body, size in _records(path, file):
                code = header.get_uint8("op")
                if code == RecordType.BAGHEADER:
                    self._take_header(header)
                elif code == RecordType.CHUNK:
                    # A recorder fills in a chunk's size only when it closes the chunk.
                    source, start = io.BytesIO(body) if size else file, offset
                    compression, is_whole = header.get_string("compression"), len(body) == size > 0
                    records = read_up_to(path, unpacking(path, compression, source))
                    if is_lost := is_whole and len(records) != header.get_uint32("size"):
                        self.report(damaged_chunk(path, offset))
                    try:
                        yield from ((start, each) for each in self._in_chunk(records, is_lost))
                    except _UNREADABLE:
                        self.report(damaged_chunk(path, offset) if is_whole else cut_off(path))
                elif code == RecordType.IDXDATA and is_lost:
                    topic = self._topics.get(header.get_uint32("conn"), Topic("", ""))
                    for seconds, nanoseconds, _ in struct.iter_unpack("<III", body):
                        yield start, Entry(topic, seconds * 10**9 + nanoseconds, b"")
                offset = file.tell()
                if len(body) == size and (offset == self._index_offset or offset >= end):
                    return
        except _UNREADABLE:
            pass
        self.report(cut_off(path))

    def _take_header(self, header: Header) -> None:
        if header.get("encryptor", b"") not in (b"", b"rosbag/NoEncryptor"):
            raise MetaTokenError(f"{self.path}: is encrypted; run rosbag decrypt")
        self._index_offset = header.get_uint64("index_pos")

    def _in_chunk(self, records: bytes, is_lost: bool) -> Iterator[Entry]:
        for header, body, size in _records(self.path, io.BytesIO(records), len(records)):
            if len(body) < size:
                raise ValueError
            key = header.get_uint32("conn")
            if header.get_uint8("op") == RecordType.CONNECTION:
                kind = normalize_msgtype(_header(body).get_string("type"))
                self._topics.setdefault(key, Topic(header.get_string("topic"), kind))
            elif key in self._topics and not is_lost:
                yield Entry(self._topics[key], header.get_time("time"), body, "ros1")


def _records(
    path: Path, stream: IO[bytes], largest: int = 2**32
) -> Iterator[tuple[Header, bytes, int]]:
    """Header, body and stated size. The last body may fall short of it."""
    while head := stream.read(4):
        (size,) = struct.unpack("<I", head)
        header = _header(stream.read(min(size, _LARGEST_HEADER_BYTES)))
        (size,) = struct.unpack("<I", stream.read(4))
        yield header, read_up_to(path, stream, min(size, largest)), size


def _header(fields: bytes) -> Header:
    return Header.read(io.BytesIO(struct.pack("<I", len(fields)) + fields))
