"""Waymo v2: a Parquet file for each segment, in a folder for each component."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from metatoken_node.camera.labels import Label
from metatoken_node.errors import MetaTokenError, needing_extra
from metatoken_node.recordings.frames import LATEST_NS, Frame, Recording
from metatoken_node.recordings.images import read_stored
from metatoken_node.recordings.waymo.cameras import (
    Calibration,
    box_label,
    camera_name,
    choose_camera,
    describe,
)
from metatoken_node.system.files import as_text, child_named

with needing_extra("waymo", "Waymo v2"):
    import pyarrow
    import pyarrow.parquet

_CAMERA, _STAMP = "key.camera_name", "key.frame_timestamp_micros"
_IMAGE = "[CameraImageComponent].image"
_BOX = [
    f"[CameraBoxComponent].{name}"
    for name in ("type", "box.center.x", "box.center.y", "box.size.x", "box.size.y")
]
_INTRINSIC = ("f_u", "f_v", "c_u", "c_v", "k1", "k2", "p1", "p2", "k3")
_CALIBRATION = [
    f"[CameraCalibrationComponent].{name}"
    for name in ("width", "height", "extrinsic.transform", *(f"intrinsic.{x}" for x in _INTRINSIC))
]
_TRACK = "key.camera_object_id"
_ROWS_A_BATCH = 5


class WaymoTables(Recording):
    def __init__(self, path: Path, camera: str | None = None) -> None:
        """`path` is the segment's file in any component."""
        super().__init__(_component(path, "camera_image") or path)
        with _open(self.path, [_IMAGE]):
            pass
        keys = [(camera_name(name), stamp) for name, stamp in _rows(self.path, [_CAMERA, _STAMP])]
        self._camera = choose_camera(self.path, camera, {name for name, _ in keys})
        self._stamps_us = sorted({int(stamp) for name, stamp in keys if name == self._camera})
        if not 0 <= self._stamps_us[0] <= self._stamps_us[-1] < LATEST_NS // 1000:
            raise MetaTokenError(f"{self.path}: {_STAMP} is not microseconds since 1970")
        self.frame_count, self.frame_id = len(self._stamps_us), self._camera.lower()
        self.why_unlabelled = f"camera_box has nothing for camera {self._camera}"
        self._labels = self._read_labels()
        self.may_have_labels = bool(self._labels)
        table = _component(path, "camera_calibration")
        calibration = read_calibration(table, self._camera) if table else None
        self.files += filter(None, (table, _component(self.path, "camera_box")))
        self.lens = calibration.lens if calibration else None
        self.description = describe(path, as_text(path.stem), calibration)

    def __iter__(self) -> Iterator[Frame]:
        # Rows come in time order as a rule. Any that come early wait here for their turn.
        early: dict[int, bytes] = {}
        rows = _rows(self.path, [_CAMERA, _STAMP], _IMAGE)
        own = (
            (int(stamp), jpeg) for name, stamp, jpeg in rows if camera_name(name) == self._camera
        )
        for stamp_us in self._stamps_us:
            while stamp_us not in early and (row := next(own, None)):
                early[row[0]] = row[1]
            jpeg = early.pop(stamp_us, None) or b""
            read = partial(read_stored, jpeg, f"{self.path}: the image at {stamp_us} us")
            labels = tuple(self._labels.get(stamp_us, ())) if self._labels else None
            yield Frame(stamp_us * 1000, read, labels, partial(bytes, jpeg))

    def _read_labels(self) -> dict[int, list[Label]]:
        labels: dict[int, list[Label]] = defaultdict(list)
        table = _component(self.path, "camera_box")
        for name, stamp_us, *box in _rows(table, [_CAMERA, _STAMP, *_BOX], _TRACK) if table else ():
            if camera_name(name) == self._camera:
                label = box_label(*box)
                labels[int(stamp_us)] += [label] if label else []
        return labels


def read_calibration(path: Path, camera: str) -> Calibration | None:
    for name, width, height, extrinsic, *intrinsic in _rows(path, [_CAMERA, *_CALIBRATION]):
        if camera_name(name) == camera:
            return Calibration.of(path, (width, height), intrinsic, extrinsic)
    return None


def _component(path: Path, name: str) -> Path | None:
    folder = child_named(path.absolute().parent.parent, name)
    return child_named(folder, path.name.lower()) if folder and folder.is_dir() else None


@contextmanager
def _open(path: Path, columns: Sequence[str]) -> Iterator[Any]:
    with path.open("rb") as stream:  # PyArrow itself takes only names that are UTF-8.
        yield _table(path, stream, columns)


def _table(path: Path, stream: IO[bytes], columns: Sequence[str]) -> Any:
    try:
        # Buffered reads keep a row group, which can be the whole segment, out of memory.
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        names = file.schema_arrow.names
    except (pyarrow.ArrowException, OSError, UnicodeError):
        raise MetaTokenError(
            f"{path}: not a whole Parquet file; one that is cut off cannot be read"
        ) from None
    if missing := [name for name in columns if name not in names]:
        hint = "; Waymo's images are in camera_image" if missing[0] == _IMAGE else ""
        raise MetaTokenError(f"{path}: has no column {missing[0]}{hint}")
    return file


def _rows(path: Path, columns: Sequence[str], *optional: str) -> Iterator[tuple[Any, ...]]:
    """Only the `optional` columns, which come last, may be absent or null."""
    size = _ROWS_A_BATCH if _IMAGE in optional else 4096
    with _open(path, columns) as file:
        present = [name for name in (*columns, *optional) if name in file.schema_arrow.names]
        try:
            for batch in file.iter_batches(size, columns=present, use_threads=False):
                for row in batch.to_pylist():
                    if empty := [name for name in columns if row[name] is None]:
                        raise MetaTokenError(f"{path}: a row has no {empty[0]}")
                    yield tuple(map(row.get, (*columns, *optional)))
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise MetaTokenError(f"{path}: is damaged ({' '.join(str(error).split())})") from None
