"""Which recordings lie at a path, and which reader each one takes."""

from collections.abc import Iterator
from pathlib import Path

from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings import images, video
from metatoken_node.recordings.bags.camera import BagCamera
from metatoken_node.recordings.bags.storage import is_bag
from metatoken_node.recordings.folder import ImageFolder, is_image_folder
from metatoken_node.recordings.frames import Recording
from metatoken_node.recordings.kitti import KittiSequence, is_kitti_sequence
from metatoken_node.recordings.waymo import is_parquet, is_tfrecord
from metatoken_node.recordings.waymo.v1 import WaymoRecords
from metatoken_node.system.files import child_named, visible_children

_DEEPEST = 4


def find_recordings(path: Path) -> list[Path]:
    if not path.exists():
        raise MetaTokenError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path.parent if path.name.lower() == "metadata.yaml" else path]
    if found := list(_search(path, _DEEPEST)):
        return found
    tables = (*path.glob("*.parquet"), *path.glob("*/*.parquet"))
    if components := sorted({each.parent.name for each in tables}):
        raise MetaTokenError(
            f"{path}: has no camera_image folder, which holds Waymo's images; "
            f"only {', '.join(components)}"
        )
    raise MetaTokenError(f"{path}: holds no images, bags, videos or Waymo segments")


def reader_for(
    path: Path, fps: float | None, topic: str | None, camera: CameraConfig | None
) -> Recording:
    if is_bag(path):
        return BagCamera(path, topic, camera or CameraConfig())
    if is_tfrecord(path):
        return WaymoRecords(path, topic)
    if is_parquet(path):
        from metatoken_node.recordings.waymo.v2 import WaymoTables  # Needs an extra.

        return WaymoTables(path, topic)
    if topic:
        raise MetaTokenError(f"{path}: has no topics or cameras to choose {topic!r} from")
    if path.is_dir():
        return KittiSequence(path) if is_kitti_sequence(path) else ImageFolder(path, fps)
    return images.ImageFile(path) if images.is_image(path) else video.VideoFile(path, fps)


def _search(folder: Path, depth: int) -> Iterator[Path]:
    if is_bag(folder):
        yield folder
    # A dataset's other folders hold labels, lidar and second cameras.
    elif depth and (frames := child_named(folder, "camera_image", "image_02")) and frames.is_dir():
        yield from _search(frames, depth - 1)
    elif is_image_folder(folder):
        yield folder
    else:
        for child in visible_children(folder):
            if child.is_dir():
                yield from _search(child, depth - 1) if depth else ()
            elif is_parquet(child):
                yield from [child] if folder.resolve().name.lower() == "camera_image" else ()
            elif is_bag(child) or is_tfrecord(child) or child.suffix.lower() in video.SUFFIXES:
                yield child
