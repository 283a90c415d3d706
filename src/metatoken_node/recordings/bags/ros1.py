"""A ROS 1 bag of format 2.0, walked from its start, so that it needs no index."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from rosbags.rosbag1.reader import Header, ReaderError, RecordType
from rosbags.typesys.msg import normalize_msgtype

from metatoken_node.errors import MetaTokenError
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


def ros1_entries(path: Path, file: IO[bytes], report: Report) -> Iterator[Entry]:
    if file.read(len(MAGIC)) != MAGIC:
        raise MetaTokenError(f"{path}: not a ROS 1 bag of format 2.0")
    topics: dict[int, Topic] = {}
    index_offset, offset, is_lost = 0, 0, False
    try:
        for header, body, size in _records(path, file):
            code = header.get_uint8("op")
            if code == RecordType.BAGHEADER:
                if header.get("encryptor", b"") not in (b"", b"rosbag/NoEncryptor"):
                    raise MetaTokenError(f"{path}: is encrypted; run rosbag decrypt")
                index_offset = header.get_uint64("index_pos")
            elif code == RecordType.CHUNK:
                # A recorder fills in a chunk's size only when it closes the chunk.
                source = io.BytesIO(body) if size else file
                records = read_up_to(
                    path, unpacking(path, header.get_string("compression"), source)
                )
                if is_lost := len(body) == size > 0 and len(records) != header.get_uint32("size"):
                    report(damaged_chunk(path, offset))
                try:
                    yield from _chunk_entries(path, records, topics, is_lost)
                except _UNREADABLE:
                    report(damaged_chunk(path, offset) if len(body) == size > 0 else cut_off(path))
            elif (
                code == RecordType.IDXDATA
                and is_lost
                and (key := header.get_uint32("conn")) in topics
            ):
                for seconds, nanoseconds, _ in struct.iter_unpack("<III", body):
                    yield Entry(topics[key], seconds * 10**9 + nanoseconds, b"")
            if len(body) == size and (offset := file.tell()) == index_offset:
                return
    except _UNREADABLE:
        pass
    report(cut_off(path))


def _chunk_entries(
    path: Path, records: bytes, topics: dict[int, Topic], is_lost: bool
) -> Iterator[Entry]:
    stream = io.BytesIO(records)
    for header, body, size in _records(path, stream, len(records)):
        if len(body) < size:
            raise ValueError
        key = header.get_uint32("conn")
        if header.get_uint8("op") == RecordType.CONNECTION:
            kind = normalize_msgtype(_header(body).get_string("type"))
            topics[key] = Topic(header.get_string("topic"), kind)
        elif key in topics and not is_lost:
            yield Entry(topics[key], header.get_time("time"), body)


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
