"""Which recordings lie at a path, and which reader each one takes."""

from collections.abc import Iterator
from pathlib import Path

from natsort import natsorted, ns

from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings import images, video
from metatoken_node.recordings.bags.camera import BagCamera
from metatoken_node.recordings.bags.storage import is_bag
from metatoken_node.recordings.exports import label_files
from metatoken_node.recordings.folder import ImageFolder, is_image_folder
from metatoken_node.recordings.frames import Recording
from metatoken_node.recordings.kitti import KittiSequence, is_kitti_sequence
from metatoken_node.recordings.waymo import is_parquet, is_tfrecord
from metatoken_node.recordings.waymo.v1 import WaymoRecords
from metatoken_node.system.files import child_named, visible_children

_DEEPEST = 4
_OF_AN_IMAGE_FOLDER = ("images", "frames", "data", "annotations")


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
    if path.is_dir() and is_kitti_sequence(path):
        return KittiSequence(path)
    if path.is_dir() or path.suffix.lower() == ".json":
        return ImageFolder(path, fps, (camera and camera.pedestrian_labels) or ())
    return images.ImageFile(path) if images.is_image(path) else video.VideoFile(path, fps)


def recordings_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folder itself or those of its files that are recordings, and where to look further."""
    children = visible_children(folder)
    folders = [each for each in children if each.is_dir()]
    files = [each for each in children if not each.is_dir() and _is_recording(each)]
    if is_bag(folder):
        return [folder, *(each for each in files if not is_bag(each))], folders
    # A dataset's other folders hold labels, lidar and second cameras.
    if (frames := child_named(folder, "camera_image", "image_02")) and frames.is_dir():
        return [], [frames]
    if is_image_folder(folder):
        others = [each for each in folders if each.name.lower() not in _OF_AN_IMAGE_FOLDER]
        if label_files(folder):  # Its images may lie in a folder of any name.
            others = [each for each in others if label_files(each) or not is_image_folder(each)]
        return [folder, *files], others
    return files, folders


def _is_recording(file: Path) -> bool:
    if is_parquet(file):
        return file.parent.resolve().name.lower() == "camera_image"
    return is_bag(file) or is_tfrecord(file) or file.suffix.lower() in video.SUFFIXES


def _search(folder: Path, depth: int) -> Iterator[Path]:
    """A folder that is a recording stands for all that is in it."""
    recordings, folders = recordings_in(folder)
    if folder in recordings:
        yield folder
        return
    for child in natsorted([*recordings, *folders], key=lambda each: each.name, alg=ns.IGNORECASE):
        if child not in folders:
            yield child
        elif depth:
            yield from _search(child, depth - 1)
