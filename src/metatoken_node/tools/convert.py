"""Write any recording as a ROS 2 bag, with the same pixels."""

from itertools import chain
from pathlib import Path

from tqdm import tqdm

from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.topics import Topics
from metatoken_node.outputs.bag import BagWriter
from metatoken_node.outputs.destination import check_bag_folder, superseding
from metatoken_node.recordings import Recording, Selection
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.system.stopping import closing_whole, uninterrupted


def convert(
    recording: Recording,
    selection: Selection,
    camera: CameraConfig,
    topics: Topics,
    folder: Path,
    storage: str,
) -> int:
    """Return the number of frames. A corrupt one is written empty, which keeps it `unknown`."""
    lens, count, decoded = configured_lens(camera) or recording.lens, 0, 0
    frames = (frame for _, frame in selection.frames(recording))
    first = next(frames)
    _ = first.image  # An image past the limits is refused before anything is replaced.
    check_bag_folder(folder)
    with (
        superseding([folder]),
        closing_whole(BagWriter(folder, topics, recording.frame_id, storage, lossless=True)) as bag,
    ):
        bag.describe(recording.described(camera), first.stamp_ns)
        total = selection.count(recording)
        for frame in tqdm(chain([first], frames), total=total, unit="frame", disable=None):
            with uninterrupted():
                bag.write_frame(frame, frame.image, lens)
            count, decoded = count + 1, decoded + (frame.image is not None)
        if not decoded:
            raise MetaTokenError(f"{recording.path}: no frame can be decoded")
    return count
