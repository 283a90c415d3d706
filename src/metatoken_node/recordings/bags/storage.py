"""A bag as a whole: its files, its topics and its messages."""

import io
import re
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO

from pydantic import BaseModel
from rosbags import rosbag1
from rosbags.rosbag2.storage_mcap import McapReader

from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.bags import mcap, ros1, sqlite
from metatoken_node.recordings.bags.records import (
    ZSTD_MAGIC,
    Entry,
    Report,
    Topic,
    read_up_to,
    unpacking,
)
from metatoken_node.system.documents import read_yaml
from metatoken_node.system.files import child_named, visible_children

_STORAGE = re.compile(r"(.*?)(_\d+)?\.(mcap|db3)(\.zstd?)?", re.IGNORECASE)
_COPY_BYTES = 1 << 24


class _TopicMetadata(BaseModel):
    name: str
    type: str


class _TopicCount(BaseModel):
    topic_metadata: _TopicMetadata
    message_count: int


class _Information(BaseModel):
    relative_file_paths: list[str]
    topics_with_message_count: list[_TopicCount]


class _Metadata(BaseModel):
    rosbag2_bagfile_information: _Information


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return bool(_STORAGE.fullmatch(path.name)) or path.name.lower().endswith(
            (".bag", ".bag.active")
        )
    # A recorder writes metadata.yaml last, so a bag that lost power has none.
    names = {
        match[1] for child in _storage_files(path) if (match := _STORAGE.fullmatch(child.name))
    }
    return len(names) == 1 or bool(names and child_named(path, "metadata.yaml"))


class Bag:
    def __init__(self, path: Path, report: Report) -> None:
        self.path, self._report = path, report
        self._files = _storage_files(path) if path.is_dir() else [path]
        self.is_ros1 = path.is_file() and _start(path).startswith(ros1.MAGIC)
        self.counts = self._declared_counts() if path.is_dir() else Counter()
        """Of messages, by topic."""
        if not self.counts:
            for file in self._files:
                self.counts += self._indexed_counts(file) or Counter(
                    entry.topic for entry in self._file_entries(file, None)
                )

    def files(self) -> list[Path]:
        metadata = child_named(self.path, "metadata.yaml") if self.path.is_dir() else None
        return [*self._files, *filter(None, [metadata])]

    def topics(self, *kinds: str) -> list[Topic]:
        return sorted(topic for topic in self.counts if topic.kind in kinds)

    def entries(self, wanted: Collection[Topic]) -> Iterator[Entry]:
        """In the order of recording."""
        names = {topic.name for topic in wanted}
        for file in self._files:
            for entry in self._file_entries(file, names):
                if entry.topic in wanted:
                    if not self.is_ros1 and entry.data.startswith(ZSTD_MAGIC):
                        stream = unpacking(file, "zstd", io.BytesIO(entry.data))
                        entry = entry._replace(data=read_up_to(file, stream))
                    yield entry

    def _declared_counts(self) -> Counter[Topic]:
        """From metadata.yaml, which also says which files belong to the bag."""
        counts: Counter[Topic] = Counter()
        try:
            if not (path := child_named(self.path, "metadata.yaml")):
                raise MetaTokenError(f"{self.path}: has no metadata.yaml")
            information = read_yaml(_Metadata, path).rosbag2_bagfile_information
        except MetaTokenError as error:
            self._report(f"{error}; the recording may have been cut off")
            return counts
        listed = [self.path / Path(name).name for name in information.relative_file_paths]
        if missing := [file.name for file in listed if not file.is_file()]:
            self._report(f"{path}: lists {', '.join(missing)}, which is not there")
        self._files = [file for file in listed if file.is_file()] or self._files
        for each in information.topics_with_message_count:
            counts[Topic(each.topic_metadata.name, each.topic_metadata.type)] += each.message_count
        return +counts

    def _indexed_counts(self, file: Path) -> Counter[Topic] | None:
        if not (self.is_ros1 or _start(file).startswith(mcap.MAGIC)):
            return None
        counts: Counter[Topic] = Counter()
        reader = rosbag1.Reader(file) if self.is_ros1 else McapReader(file)
        try:
            reader.open()
        except Exception:  # A damaged index fails in many ways; the records stand in for it.
            return None
        with closing(reader):
            for each in reader.connections:
                counts[Topic(each.topic, each.msgtype)] += each.msgcount
        return counts

    def _file_entries(self, path: Path, wanted: Collection[str] | None) -> Iterator[Entry]:
        with path.open("rb") as packed:
            is_packed = _start(path).startswith(ZSTD_MAGIC)
            file = unpacking(path, "zstd", packed) if is_packed else packed
            if not _start(path) and len(self._files) > 1:
                self._report(f"{path}: is empty; the recording was cut off")
            elif self.is_ros1:
                yield from ros1.ros1_entries(path, file, self._report)
            elif ".mcap" in path.name.lower()[-10:]:
                yield from mcap.mcap_entries(path, file, self._report)
            elif is_packed:
                yield from self._unpacked_sqlite(path, file, wanted)
            elif _start(path) == sqlite.MAGIC:
                yield from sqlite.sqlite_entries(path, path, wanted, self._report)
            else:
                raise MetaTokenError(f"{path}: not a ROS 1 bag, nor the storage of a ROS 2 bag")

    def _unpacked_sqlite(
        self, path: Path, file: IO[bytes], wanted: Collection[str] | None
    ) -> Iterator[Entry]:
        with tempfile.NamedTemporaryFile(suffix=".db3") as copy:
            while copy.write(read_up_to(path, file, _COPY_BYTES)) == _COPY_BYTES:
                pass
            copy.flush()
            yield from sqlite.sqlite_entries(path, Path(copy.name), wanted, self._report)


def _storage_files(folder: Path) -> list[Path]:
    files = [
        each
        for each in visible_children(folder)
        if _STORAGE.fullmatch(each.name) and each.is_file()
    ]
    # While a file is being compressed, the original is the whole one.
    return [file for file in files if file.with_suffix("") not in files]


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(sqlite.MAGIC))
