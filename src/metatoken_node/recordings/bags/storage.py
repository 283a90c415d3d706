"""A bag as a whole: its files, its topics and its messages."""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel

from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.bags import mcap, ros1, sqlite
from metatoken_node.recordings.bags.blocks import BlockFile
from metatoken_node.recordings.bags.records import (
    ZSTD_MAGIC,
    Entry,
    Report,
    Topic,
    read_up_to,
    start_of,
    unpacking,
)
from metatoken_node.system.documents import read_yaml
from metatoken_node.system.files import child_named, visible_children

_STORAGE = re.compile(
    r"(.*?)(?:_(0|[1-9]\d{0,3}))?\.(mcap|db3)(\.zstd?)?", re.IGNORECASE | re.DOTALL
)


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
    files = _storage_files(path)
    # A recorder writes metadata.yaml last, so a bag that lost power has none.
    return bool(files) and bool(child_named(path, "metadata.yaml") or _are_parts(files))


class Bag:
    def __init__(self, path: Path, report: Report) -> None:
        self.path, self._report = path, report
        self._files = _storage_files(path) if path.is_dir() else [path]
        self.counts = self._declared_counts() if path.is_dir() else Counter()
        """Of messages, by topic."""
        self._parts = [part for file in self._files if (part := self._part(file))]
        if not self.counts:
            for part in self._parts:
                self.counts += part.counts()

    def files(self) -> list[Path]:
        metadata = child_named(self.path, "metadata.yaml") if self.path.is_dir() else None
        return [*self._files, *filter(None, [metadata])]

    def topics(self, *kinds: str) -> list[Topic]:
        return sorted(topic for topic in self.counts if topic.kind in kinds)

    def entries(self, wanted: Collection[Topic]) -> Iterator[Entry]:
        """By the recorder's time. The parts of a split bag come in turn, as rosbag2 plays them."""
        for part in self._parts:
            for entry in part.entries(wanted):
                if entry.encoding == "cdr" and entry.data.startswith(ZSTD_MAGIC):
                    stream = unpacking(self.path, "zstd", io.BytesIO(entry.data))
                    entry = entry._replace(data=read_up_to(self.path, stream))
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

    def _part(self, path: Path) -> BlockFile | sqlite.SqliteFile | None:
        start = start_of(path)
        if not start and len(self._files) > 1:
            self._report(f"{path}: is empty; the recording was cut off")
            return None
        if start.startswith(ros1.MAGIC):
            return ros1.Ros1File(path, self._report)
        if ".mcap" in path.name.lower()[-10:] or start.startswith(mcap.MAGIC):
            return mcap.McapFile(path, self._report)
        if start.startswith((ZSTD_MAGIC, sqlite.MAGIC)):
            return sqlite.SqliteFile(path, self._report)
        raise MetaTokenError(f"{path}: not a ROS 1 bag, nor the storage of a ROS 2 bag")


def _are_parts(files: Sequence[Path]) -> bool:
    """Of one bag. rosbag2 numbers them from 0, after its folder; a date is no such number."""
    matches = [match for each in files if (match := _STORAGE.fullmatch(each.name))]
    names, numbers = {(each[1], each[3].lower()) for each in matches}, [each[2] for each in matches]
    if len(files) == 1 or len(names) > 1 or None in numbers:
        return len(files) == 1
    [(name, _)] = names
    return "0" in numbers or name == files[0].resolve().parent.name or not name[-1:].isdigit()


def _storage_files(folder: Path) -> list[Path]:
    files = [
        each
        for each in visible_children(folder)
        if _STORAGE.fullmatch(each.name) and each.is_file()
    ]
    # While a file is being compressed, the original is the whole one.
    return [file for file in files if file.with_suffix("") not in files]
