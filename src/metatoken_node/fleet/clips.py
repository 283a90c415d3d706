"""Events cut out of their recordings: as video, as a bag with every topic, and as COCO."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from metatoken_node.errors import MetaTokenError
from metatoken_node.fleet.events import Hit
from metatoken_node.fleet.index import Index
from metatoken_node.outputs.coco import CocoFolder, Proposal
from metatoken_node.outputs.cut_bag import cut_bag
from metatoken_node.outputs.drawing import Canvas
from metatoken_node.outputs.names import CLIPS
from metatoken_node.outputs.video import VideoWriter
from metatoken_node.recordings import Frame, Recording, Selection
from metatoken_node.recordings.bags.camera import BagCamera
from metatoken_node.recordings.discovery import reader_for
from metatoken_node.system.stopping import closing_whole
from metatoken_node.types import Box

_MARGIN_NS, _MOST_FRAMES_BEFORE = 2 * 10**9, 120
_SURE_SCORE = 0.5
_log = logging.getLogger(__name__)


def cut_clips(
    index: Index, hits: Sequence[Hit], records: Sequence[Mapping[str, Any]], folder: Path
) -> int:
    """Counts those that could not be cut."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CLIPS).write_text(json.dumps({"hits": records}, indent=2))
    failed = 0
    for rank, hit in enumerate(hits, 1):
        try:
            _cut(index, hit, folder / f"{rank:03}")
        except (MetaTokenError, OSError) as error:
            _log.warning("Hit %d has no whole clip: %s", rank, error)
            failed += 1
    return failed


def export_frames(
    index: Index, hits: Sequence[Hit], records: Sequence[Mapping[str, Any]], folder: Path
) -> int:
    """Each hit's best frame, with its pedestrians. Counts those that could not be read."""
    with closing_whole(CocoFolder(folder, "metatoken")) as coco:
        for number, (hit, record) in enumerate(zip(hits, records, strict=True)):
            try:
                image = _indexed_frame(index, _opened(index, hit), hit.best).read()
            except (MetaTokenError, OSError) as error:
                _log.warning("Hit %d is not exported: %s", number + 1, error)
                continue
            boxes = (
                Proposal(
                    Box(*map(each.__getitem__, Box._fields)),
                    each["score"],
                    each["score"] < _SURE_SCORE,
                )
                for each in index.pedestrians(hit.best)
            )
            coco.add(number, image, boxes, **{key: record[key] for key in ("recording", "frame")})
    return len(hits) - len(coco.images)


def _cut(index: Index, hit: Hit, stem: Path) -> None:
    recording, logged_ns = _opened(index, hit), []
    with closing(VideoWriter(stem.with_suffix(".mp4"))) as video:
        for frame in _frames_around(index, recording, hit):
            if frame.image is not None:
                video.write(Canvas(frame.image).pixels, frame.stamp_ns)
            logged_ns.append(frame.logged_ns or 0)
    if isinstance(recording, BagCamera) and logged_ns:
        cut_bag(recording.path, stem, min(logged_ns), max(logged_ns))


def _frames_around(index: Index, recording: Recording, hit: Hit) -> Iterator[Frame]:
    first, last = index.frames[[hit.first, hit.last]].tolist()
    start_ns, end_ns = index.stamps_ns[[hit.first, hit.last]].tolist()
    for number, frame in Selection(max(first - _MOST_FRAMES_BEFORE, 0)).frames(recording):
        if number > last and not 0 <= frame.stamp_ns - end_ns <= _MARGIN_NS:
            return
        if number == first:
            _check_unchanged(index, recording, hit.first, frame)
        if number >= first or 0 <= start_ns - frame.stamp_ns <= _MARGIN_NS:
            yield frame


def _indexed_frame(index: Index, recording: Recording, row: int) -> Frame:
    _, frame = next(Selection(int(index.frames[row])).frames(recording))
    _check_unchanged(index, recording, row, frame)
    return frame


def _check_unchanged(index: Index, recording: Recording, row: int, frame: Frame) -> None:
    if frame.stamp_ns != index.stamps_ns[row]:
        raise MetaTokenError(f"{recording.path}: has changed since it was indexed")


def _opened(index: Index, hit: Hit) -> Recording:
    source = index.source(hit.best)
    if not (path := Path(source.path)).exists():
        raise MetaTokenError(f"{path}: is no longer there")
    return reader_for(path, None, source.topic, None)
