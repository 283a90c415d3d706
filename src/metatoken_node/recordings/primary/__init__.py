"""What the vehicle's own detector said of a recording's frames."""

from pathlib import Path

from metatoken_node.errors import MetaTokenError
from metatoken_node.recordings.bags.camera import BagCamera
from metatoken_node.recordings.frames import Recording
from metatoken_node.recordings.primary.answers import Answers
from metatoken_node.recordings.primary.results import read_results
from metatoken_node.recordings.primary.topic import read_topic

__all__ = ["Answers", "read_answers"]


def read_answers(recording: Recording, primary: str | None) -> Answers:
    """`primary` is a file of COCO results, or a topic. None takes a bag's only one."""
    path = Path(primary or "").expanduser()
    if path.is_file() or path.suffix.lower() == ".json":
        return read_results(recording, path)
    if not isinstance(recording, BagCamera):
        raise MetaTokenError(
            f"{recording.path}: is no bag, so --primary must name a file of COCO results"
        )
    return read_topic(recording, primary)
