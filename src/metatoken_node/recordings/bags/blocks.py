"""A file's messages in time order, from stretches of it that may have been written in any order."""

import heapq
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, pairwise
from pathlib import Path
from typing import IO, NamedTuple

from metatoken_node.recordings.bags.records import Entry, Report, Topic, opened

_BLOCK_BYTES = 1 << 20


@dataclass
class Block:
    offset: int
    start_ns: int
    """Of its earliest message."""
    topics: set[Topic] = field(default_factory=set)
    end: float = math.inf


class Contents(NamedTuple):
    counts: Counter[Topic]
    blocks: list[Block]


class BlockFile(ABC):
    def __init__(self, path: Path, report: Report) -> None:
        self.path, self.report = path, report

    @abstractmethod
    def indexed(self) -> Contents | None:
        """From the file's own index, if it has one. A damaged one may raise anything."""

    @abstractmethod
    def walk(self, file: IO[bytes], offset: int, end: float) -> Iterator[tuple[int, Entry]]:
        """Each entry with an offset that a walk can start from. The file is at `offset`."""

    @cached_property
    def contents(self) -> Contents:
        try:
            contents = self.indexed()
        except Exception:  # The records stand in for it.
            contents = None
        counts, blocks = contents or self._scanned()
        blocks.sort(key=lambda each: each.offset)
        for block, after in pairwise(blocks):
            block.end = after.offset
        return Contents(counts, sorted(blocks, key=lambda each: each.start_ns))

    def counts(self) -> Counter[Topic]:
        return self.contents.counts

    def entries(self, wanted: Collection[Topic]) -> Iterator[Entry]:
        """Only blocks whose times overlap are held together."""
        waiting: list[tuple[int, int, int, Entry]] = []
        numbers = count()
        with opened(self.path) as file:
            for block in self.contents.blocks:
                while waiting and waiting[0][0] < block.start_ns:
                    yield heapq.heappop(waiting)[-1]
                if not block.topics.isdisjoint(wanted):
                    file.seek(block.offset)
                    for offset, entry in self.walk(file, block.offset, block.end):
                        if entry.topic in wanted:
                            heapq.heappush(waiting, (entry.logged_ns, offset, next(numbers), entry))
                        # A recorder that stamps every message alike must not fill the memory.
                        while waiting and waiting[0][0] <= block.start_ns:
                            yield heapq.heappop(waiting)[-1]
        yield from (each[-1] for each in sorted(waiting))

    def _scanned(self) -> Contents:
        counts, blocks = Counter[Topic](), list[Block]()
        with opened(self.path) as file:
            for offset, entry in self.walk(file, 0, math.inf):
                if not blocks or offset - blocks[-1].offset >= _BLOCK_BYTES:
                    blocks.append(Block(offset, entry.logged_ns))
                blocks[-1].start_ns = min(blocks[-1].start_ns, entry.logged_ns)
                blocks[-1].topics.add(entry.topic)
                counts[entry.topic] += 1
        return Contents(counts, blocks)
