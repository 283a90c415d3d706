"""Readers, one a format."""

from itertools import islice
from pathlib import Path

from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.discovery import find_recordings, reader_for
from metatoken_node.recordings.frames import Frame, Recording
from metatoken_node.recordings.selection import Selection
from metatoken_node.types import Pixels

__all__ = ["Frame", "Recording", "Selection", "first_images", "open_recording", "open_recordings"]

_MOST_NAMED = 8


def open_recording(
    path: str | Path,
    fps: float | None = None,
    topic: str | None = None,
    camera: CameraConfig | None = None,
) -> Recording:
    """`fps` times frames that have no timestamps.

    `topic` picks a bag's image topic or a Waymo camera. A bag is otherwise read from the topics
    that `camera` names, as the node would read them.
    """
    path = Path(path).expanduser()
    first, *others = found = find_recordings(path)
    if others:
        names = [str(each.relative_to(path)) for each in found[:_MOST_NAMED]]
        more = ", ..." if len(found) > _MOST_NAMED else ""
        raise MetaTokenError(
            f"{path}: holds {len(found)} recordings; name one of {', '.join(names)}{more}"
        )
    return reader_for(first, fps, topic, camera)


def open_recordings(
    path: Path, fps: float | None, topic: str | None, camera: CameraConfig | None = None
) -> list[Recording]:
    """All the recordings at or under `path`."""
    return [reader_for(each, fps, topic, camera) for each in find_recordings(path)]


def first_images(recording: Recording, count: int) -> list[Pixels]:
    images = list(islice((frame.image for frame in recording if frame.image is not None), count))
    if not images:
        raise MetaTokenError(f"{recording.path}: no frame can be decoded")
    return images
