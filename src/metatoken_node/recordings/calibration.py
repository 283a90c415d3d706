"""The camera calibration that a config names, in any format."""

from metatoken_node.camera.lens import Lens
from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.camera_files import read_camera_file, read_kitti_calibration
from metatoken_node.recordings.waymo import is_parquet, is_tfrecord
from metatoken_node.recordings.waymo.v1 import WaymoRecords


def configured_lens(camera: CameraConfig) -> Lens | None:
    """From a Waymo file, that of its FRONT camera."""
    if not (path := camera.calibration):
        return Lens.of_view(camera.hfov_deg, camera.rectified) if camera.hfov_deg else None
    if is_parquet(path):
        from metatoken_node.recordings.waymo.v2 import read_calibration

        found = read_calibration(path, "FRONT")
        lens = found and found.lens
    elif is_tfrecord(path):
        lens = WaymoRecords(path, "FRONT").lens
    elif path.suffix.lower() == ".txt":
        return read_kitti_calibration(path)
    else:
        return read_camera_file(path, camera.topic)
    if not lens:
        raise MetaTokenError(f"{path}: has no calibration for the FRONT camera")
    return lens
