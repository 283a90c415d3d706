"""An index, opened to search. A row is a frame's place in `frames.parquet`."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from metatoken_node.camera.regions import Framing
from metatoken_node.camera.view import View
from metatoken_node.errors import MetaTokenError
from metatoken_node.fleet import tables
from metatoken_node.system.documents import read_json
from metatoken_node.types import Floats

Rows = NDArray[np.intp]


class Index:
    def __init__(self, folder: Path) -> None:
        tables.check_index(folder)
        self.folder, self._path = folder, folder / "frames.parquet"
        if not self._path.exists():
            raise MetaTokenError(f"{folder}: indexing was cut off; run `metatoken index` again")
        keys = tables.read_table(
            self._path, ["part", "frame", "stamp_ns", "time_s"], read_dictionary=["part"]
        )
        parts = keys["part"].combine_chunks()
        self.frames, self.stamps_ns, self.times_s = (keys[at].to_numpy() for at in (1, 2, 3))
        self._part_starts = np.flatnonzero(np.diff(parts.indices.to_numpy(), prepend=-1))
        self._parts: list[str] = parts.take(self._part_starts).to_pylist()
        self.part_numbers = np.repeat(
            np.arange(len(self._parts)), np.diff(self._part_starts, append=len(self))
        )

    def __len__(self) -> int:
        return len(self.frames)

    @cached_property
    def recordings(self) -> NDArray[np.intp]:
        """For each row, a number that the rows of one recording share."""
        names = [each.partition("/")[0] for each in self._parts]
        return np.unique(np.array(names, str), return_inverse=True)[1][self.part_numbers]

    def column(self, name: str) -> Any:
        return tables.read_table(self._path, [name])[0]

    def key(self, row: int) -> str:
        """Names this frame for as long as it is in the index."""
        return f"{self._parts[self.part_numbers[row]]}/{self.frames[row]}"

    def digest(self, rows: Rows) -> str:
        """Names this choice of frames."""
        return hashlib.sha256(repr(self._parts).encode() + rows.tobytes()).hexdigest()

    def source(self, row: int) -> tables.Indexed:
        return read_json(tables.Indexed, self._part(row).parent / tables.DONE)

    def sources(self) -> Iterator[tuple[tables.Indexed, Rows]]:
        starts = np.flatnonzero(np.diff(self.recordings, prepend=-1))
        for start, end in zip(starts, [*starts[1:], len(self)], strict=False):
            yield self.source(int(start)), np.arange(start, end)

    def pedestrians(self, row: int) -> list[dict[str, Any]]:
        listed = tables.read_table(self._part(row) / "pedestrians.parquet").to_pylist()
        return [each for each in listed if each["frame"] == self.frames[row]]

    def jpeg(self, row: int) -> bytes:
        return bytes(self._picture(row)["jpeg"])

    def view(self, row: int) -> View:
        picture = self._picture(row)
        rows = Framing.level(picture["horizon"]).horizon_rows
        return View(simplejpeg.decode_jpeg(picture["jpeg"]), Framing(rows, picture["bonnet"]))

    def gists(self, rows: Rows) -> Iterator[Floats]:
        """Of these ascending rows, a part at a time: (rows, width)."""
        for own in np.split(rows, np.flatnonzero(np.diff(self.part_numbers[rows])) + 1):
            stored = tables.read_table(self._part(own[0]) / "gists.parquet", ["gist"])[0]
            listed = stored.take(own - self._part_starts[self.part_numbers[own[0]]]).to_pylist()
            yield np.frombuffer(b"".join(listed), "<f2").reshape(len(own), -1).astype(np.float32)

    def _part(self, row: int) -> Path:
        return self.folder / tables.PARTS / self._parts[int(self.part_numbers[row])]

    def _picture(self, row: int) -> Any:
        return tables.read_picture(self._part(row), row - self._part_starts[self.part_numbers[row]])
