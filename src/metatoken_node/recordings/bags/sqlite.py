"""A rosbag2 SQLite file, read row by row so that a damaged page loses only its own messages."""

from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import apsw

from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.bags.records import Entry, Report, Topic
from metatoken_node.recordings.frames import check_record_size, cut_off

MAGIC = b"SQLite format 3\0"
# More rows than one page holds.
_MOST_ROWS_SKIPPED = 2000
_UNREADABLE = (apsw.Error, UnicodeError)


def sqlite_entries(
    path: Path, database: Path, wanted: Collection[str] | None, report: Report
) -> Iterator[Entry]:
    """`database` is `path` itself, or its unpacked copy. With no `wanted`, data is left out."""
    with closing(_connect(path, database)) as connection:
        try:
            rows = connection.execute("SELECT id, name, type FROM topics").fetchall()
        except _UNREADABLE as error:
            raise MetaTokenError(f"{path}: not a readable ROS 2 bag ({error})") from None
        topics = {key: Topic(str(name), str(kind)) for key, name, kind in rows}
        if is_cut := _is_cut(database):
            report(cut_off(path))
        for row in _rows(connection):
            if row is None:
                report(
                    cut_off(path)
                    if is_cut
                    else f"{path}: has damaged pages, whose messages are lost"
                )
                continue
            key, topic_id, logged_ns, size = row
            if not ((topic := topics.get(topic_id)) and isinstance(logged_ns, int)):
                continue
            if wanted is None:
                yield Entry(topic, logged_ns, b"")
            elif topic.name in wanted:
                check_record_size(path, size or 0)
                try:
                    with connection.blob_open("main", "messages", "data", key, False) as blob:
                        data = blob.read()
                except apsw.Error:
                    if is_cut:
                        continue
                    data = b""
                yield Entry(topic, logged_ns, data)


def _connect(path: Path, database: Path) -> apsw.Connection:
    # Unless a write-ahead log holds the last messages, SQLite need create nothing beside the file.
    has_log = database.with_name(f"{database.name}-wal").exists()
    uri = f"{database.absolute().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
    try:
        connection = apsw.Connection(uri, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
    except apsw.Error as error:
        raise MetaTokenError(f"{path}: {error}") from None
    # Without this SQLite refuses a file that is shorter than its header says. It stays read-only.
    connection.config(apsw.SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1)
    return connection


def _is_cut(database: Path) -> bool:
    with database.open("rb") as file:
        header = file.read(32)
    page_bytes, pages = int.from_bytes(header[16:18], "big"), int.from_bytes(header[28:32], "big")
    return database.stat().st_size < (65536 if page_bytes == 1 else page_bytes) * pages


def _rows(connection: apsw.Connection) -> Iterator[Any]:
    """Id, topic, time and size, in the order of recording. None stands for damage."""
    query = "SELECT id, topic_id, timestamp, length(data) FROM messages WHERE id > ? ORDER BY id"
    last, failures = -1, 0
    while failures < _MOST_ROWS_SKIPPED:
        try:
            for row in connection.execute(query, (last,)):
                if isinstance(row[0], int) and row[0] > last:
                    last, failures = row[0], 0
                    yield row
            return
        except _UNREADABLE:
            last, failures = last + 1, failures + 1
            yield None
