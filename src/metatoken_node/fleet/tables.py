"""The index on disk: Parquet tables, written in parts and then joined."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from metatoken_node.errors import MetaTokenError, needing_extra
from metatoken_node.outputs.names import MANIFEST
from metatoken_node.sources.vlm.phrases import CLASSES
from metatoken_node.system.documents import read_json
from metatoken_node.system.files import replacing, visible_children

with needing_extra("fleet", "an index"):
    import pyarrow as pa
    import pyarrow.parquet as pq

FORMAT_VERSION = 1
PARTS, DONE = "parts", "recording.json"
_KEYS = {"recording": pa.string(), "topic": pa.string(), "frame": pa.int64()}
_BOX = dict.fromkeys(("left", "top", "right", "bottom"), pa.int32()) | {"score": pa.float32()}


def class_column(name: str) -> str:
    return f"p_{name.replace(' ', '_')}"


SCHEMAS = {
    "frames": pa.schema(
        _KEYS
        | {"part": pa.string(), "stamp_ns": pa.int64(), "time_s": pa.float64()}
        | dict.fromkeys(("width", "height", "pedestrians", "missed", "ghosts"), pa.int32())
        | dict.fromkeys(("light", "nearest_m"), pa.float32())
        | dict.fromkeys(("dark", "blind", "calibrated"), pa.bool_())
        | dict.fromkeys(("pedestrian_regions", "unknown_regions"), pa.list_(pa.string()))
        | dict.fromkeys(map(class_column, CLASSES), pa.float32())
    ),
    "pedestrians": pa.schema(_KEYS | _BOX | {"distance_m": pa.float32()}),
    "objects": pa.schema(_KEYS | _BOX | {"category": pa.string()}),
    "gists": pa.schema({"frame": pa.int64(), "gist": pa.binary()}),
    "pictures": pa.schema(
        {"frame": pa.int64(), "horizon": pa.float64(), "bonnet": pa.float64(), "jpeg": pa.binary()}
    ),
}
_JOINED = ("pedestrians", "objects", "frames")
_ROWS_A_GROUP, _PICTURES_A_GROUP = 1 << 17, 8
Rows = Mapping[str, Sequence[Mapping[str, Any]]]


class _Manifest(BaseModel):
    format_version: int


class Indexed(BaseModel):
    """A recording whose parts are all there."""

    path: str
    topic: str | None
    regions: list[str]


def check_index(folder: Path) -> None:
    if not (folder / MANIFEST).is_file():
        raise MetaTokenError(f"{folder}: is no index; make one with `metatoken index`")
    if (version := read_json(_Manifest, folder / MANIFEST).format_version) > FORMAT_VERSION:
        raise MetaTokenError(
            f"{folder}: has index format {version}; this release reads up to {FORMAT_VERSION}"
        )


def start_index(folder: Path) -> None:
    if not (folder / MANIFEST).exists():
        if visible_children(folder):
            raise MetaTokenError(f"{folder} is neither empty nor an index; choose another --out")
        (folder / MANIFEST).write_text(json.dumps({"format_version": FORMAT_VERSION}))
    check_index(folder)


def write_part(part: Path, rows: Rows) -> None:
    """Whole or not at all. Of two workers that write the same part, the first stands."""
    part.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=part.parent) as scratch:
        (fresh := Path(scratch, "part")).mkdir()
        for name, schema in SCHEMAS.items():
            group = _PICTURES_A_GROUP if name == "pictures" else None
            with (fresh / f"{name}.parquet").open("wb") as file:
                pq.write_table(pa.Table.from_pylist(rows[name], schema), file, group)
                os.fsync(file.fileno())
        if not part.exists():
            fresh.rename(part)


def read_table(path: Path, columns: Sequence[str] | None = None, **options: Any) -> Any:
    try:
        with path.open("rb") as file:
            return pq.ParquetFile(file, **options).read(columns)
    except pa.ArrowException as error:
        raise MetaTokenError(f"{path}: is damaged ({error})") from None


def read_picture(part: Path, row: int) -> Any:
    with (part / "pictures.parquet").open("rb") as file:
        group, offset = divmod(row, _PICTURES_A_GROUP)
        return pq.ParquetFile(file).read_row_group(group).slice(offset, 1).to_pylist()[0]


def join_parts(folder: Path) -> int:
    """Write the tables of all the recordings that are done, and count their frames."""
    parts = [part for own in _current(folder) for part in visible_children(own) if part.is_dir()]
    count = 0
    for name in _JOINED:
        with (
            replacing(folder / f"{name}.parquet") as partial,
            partial.open("wb") as file,
            pq.ParquetWriter(file, SCHEMAS[name]) as writer,
        ):
            count = 0
            for group in _grouped(read_table(part / f"{name}.parquet") for part in parts):
                writer.write_table(group)
                count += len(group)
    return count


def _current(folder: Path) -> list[Path]:
    """A folder is named for its recording, and then for the version of it. The newest stands."""
    done = sorted(folder.glob(f"{PARTS}/*/{DONE}"), key=lambda each: each.stat().st_mtime_ns)
    newest = {each.parent.name.partition("-")[0]: each.parent for each in done}
    for each in done:
        if each.parent not in newest.values():
            each.unlink()
            shutil.rmtree(each.parent)
    return sorted(newest.values())


def _grouped(tables: Iterator[Any]) -> Iterator[Any]:
    waiting, count = [], 0
    for table in tables:
        waiting.append(table)
        if (count := count + len(table)) >= _ROWS_A_GROUP:
            yield pa.concat_tables(waiting).combine_chunks()
            waiting, count = [], 0
    if count:
        yield pa.concat_tables(waiting).combine_chunks()
