"""What becomes of a plain pedestrian's regions when the camera fails in each of many ways."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from tqdm import tqdm

from metatoken_node.camera.shapes import holds
from metatoken_node.camera.view import View
from metatoken_node.config import Config, WatchConfig
from metatoken_node.detector import Detector
from metatoken_node.errors import MetaTokenError
from metatoken_node.evaluation.figures import Row, Table
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.recordings import Selection
from metatoken_node.sources.models import Models
from metatoken_node.training.faults import FITTED, HELD_OUT
from metatoken_node.training.labels import Drive
from metatoken_node.types import Box, Reason, State

_PLAIN_HEIGHT = 0.1
_FRAMES_A_DRIVE = 3
_UNSPOILT = "unspoilt"
_OUTCOMES = "clear", "blind", "reported", "doubtful"


def fault_table(
    drives: Sequence[Drive], selection: Selection, config: Config, models: Models
) -> Table:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for drive in tqdm(drives, "Spoiling frames", unit="drive", disable=None):
        own = config.with_camera("front", drive.camera).model_copy(update={"watch": WatchConfig()})
        detector = Detector(own, lens=drive.lens, models=models)
        for view, person in _plain_pedestrians(drive, selection):
            counts[_UNSPOILT][_outcome(detector, view, person)] += 1
            for name, fault in (FITTED | HELD_OUT).items():
                seed = zlib.crc32(f"{drive.name} {view.stamp_ns} {name}".encode())
                image, _ = fault(view.image, person, np.random.default_rng(seed))
                counts[name][_outcome(detector, replace(view, image=image), person)] += 1
    if not counts:
        raise MetaTokenError(
            f"{drives[0].recording.path}: --faults needs a labelled pedestrian of at least "
            f"{_PLAIN_HEIGHT:.0%} of the frame's height, in a region"
        )
    table = Table("faults", "A plain pedestrian's regions, when the picture is spoilt.")
    table.rows[_UNSPOILT] = _row(counts[_UNSPOILT])
    for kinds, total in ((FITTED, "all that were fitted on"), (HELD_OUT, "all that were not")):
        table.rows.update({name: _row(counts[name]) for name in kinds})
        table.rows[total] = _row(Counter(chain(*(counts[name].elements() for name in kinds))))
    return table


def _plain_pedestrians(drive: Drive, selection: Selection) -> Iterator[tuple[View, Box]]:
    """The tallest, in the upright picture, of a few frames that are spread over the drive."""

    def found(numbers: Sequence[int] | None = None) -> Iterator[tuple[int, View, Box]]:
        for number, frame in selection.frames(drive.recording):
            people = [each.box for each in frame.labels or () if each.is_pedestrian]
            if people and (numbers is None or number in numbers) and frame.image is not None:
                view = drive.viewer.view(frame.image, frame.stamp_ns)
                person = view.as_recorded(max(people, key=lambda box: box.height))
                is_watched = any(holds(each, person) for each in view.regions)
                if is_watched and person.height >= _PLAIN_HEIGHT * len(view.image):
                    yield number, replace(view, camera="front"), person

    parts = np.array_split([number for number, *_ in found()], _FRAMES_A_DRIVE)
    for _, view, person in found([each[len(each) // 2] for each in parts if len(each)]):
        yield view, person


def _outcome(detector: Detector, view: View, person: Box) -> str:
    """The worst over the regions that hold them, with no earlier frame to help."""
    observation = detector.pipeline.observe(view, has_time=True)
    result = Filtering(detector.config.filter).update(observation, view.stamp_ns)
    own = [each for each in result.verdicts if holds(each.region, view.as_recorded(person))]
    if any(each.state is State.CLEAR for each in own):
        return "clear"
    if any(each.state is State.PEDESTRIAN for each in own):
        return "reported"
    return "blind" if all(each.reason is Reason.BLIND for each in own) else "doubtful"


def _row(counts: Counter[str]) -> Row:
    row: Row = {"frames": counts.total()}
    row |= {name: counts[name] for name in _OUTCOMES}
    return row | {"clear_share": counts["clear"] / counts.total()}
