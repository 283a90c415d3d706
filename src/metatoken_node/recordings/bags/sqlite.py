"""A rosbag2 SQLite file, read row by row so that a damaged page loses only its own messages."""

import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw

from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.bags.records import (
    Entry,
    Report,
    Topic,
    opened,
    read_up_to,
    start_of,
)
from metatoken_node.recordings.frames import check_record_size, cut_off

MAGIC = b"SQLite format 3\0"
# More rows than one page holds.
_MOST_ROWS_SKIPPED = 2000
_COPY_BYTES = 1 << 24
_UNREADABLE = (apsw.Error, UnicodeError)
_SELECT = "SELECT timestamp, id, topic_id, length(data) FROM messages"
_Row = tuple[int, int, int, int | None]


class SqliteFile:
    def __init__(self, path: Path, report: Report) -> None:
        self._path, self._report, self._is_cut = path, report, False

    def counts(self) -> Counter[Topic]:
        with self._database() as (connection, topics):
            return Counter(topics[row[2]] for row in self._walked(connection) if row[2] in topics)

    def entries(self, wanted: Collection[Topic]) -> Iterator[Entry]:
        with self._database() as (connection, topics):
            own = {key for key, each in topics.items() if each in wanted}
            for logged_ns, key, topic_id, size in self._in_time_order(connection, own):
                check_record_size(self._path, size or 0)
                try:
                    with connection.blob_open("main", "messages", "data", key, False) as blob:
                        data = blob.read()
                except apsw.Error:
                    if self._is_cut:
                        continue
                    data = b""
                yield Entry(topics[topic_id], logged_ns, data)

    def _in_time_order(self, connection: apsw.Connection, topics: set[int]) -> Iterator[_Row]:
        """By the bag's index as far as that goes, and then by what is left of the table."""
        given = set[int]()
        with suppress(*_UNREADABLE):
            if not self._is_cut:
                rows: Any = connection.execute(f"{_SELECT} ORDER BY timestamp, id")
                for row in rows:
                    if row[2] in topics and isinstance(row[0], int) and row[1] not in given:
                        given.add(row[1])
                        yield row
                return
        rows = self._walked(connection)
        yield from sorted(row for row in rows if row[2] in topics and row[1] not in given)

    def _walked(self, connection: apsw.Connection) -> Iterator[_Row]:
        """In the order of writing."""
        last, failures = -1, 0
        while failures < _MOST_ROWS_SKIPPED:
            try:
                rows: Any = connection.execute(f"{_SELECT} WHERE id > ? ORDER BY id", (last,))
                for row in rows:
                    if isinstance(row[0], int) and isinstance(row[1], int) and row[1] > last:
                        last, failures = row[1], 0
                        yield row
                return
            except _UNREADABLE:
                last, failures = last + 1, failures + 1
                if not self._is_cut:
                    self._report(f"{self._path}: has damaged pages, whose messages are lost")

    @contextmanager
    def _database(self) -> Iterator[tuple[apsw.Connection, dict[int, Topic]]]:
        path = database = self._path
        with ExitStack() as held:
            if start_of(path) != MAGIC:
                file = held.enter_context(opened(path))
                copy = held.enter_context(tempfile.NamedTemporaryFile(suffix=".db3"))
                while copy.write(read_up_to(path, file, _COPY_BYTES)) == _COPY_BYTES:
                    pass
                copy.flush()
                database = Path(copy.name)
            connection = held.enter_context(closing(_connect(path, database)))
            try:
                rows: Any = connection.execute("SELECT id, name, type FROM topics").fetchall()
            except _UNREADABLE as error:
                raise MetaTokenError(f"{path}: not a readable ROS 2 bag ({error})") from None
            self._is_cut = _is_cut(database)
            if self._is_cut:
                self._report(cut_off(path))
            yield connection, {key: Topic(str(name), str(kind)) for key, name, kind in rows}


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
