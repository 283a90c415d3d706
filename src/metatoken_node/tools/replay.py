"""Run a recording through the detector, and write what it saw."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from metatoken_node.detector import Detector
from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.topics import Topics
from metatoken_node.outputs import names, results
from metatoken_node.outputs.bag import BagSink, BagWriter
from metatoken_node.outputs.destination import check_bag_folder, superseding
from metatoken_node.outputs.foxglove import write_layout
from metatoken_node.outputs.observations import ObservationFile
from metatoken_node.outputs.predictions import Predictions
from metatoken_node.outputs.report.pictures import ClipEncoder
from metatoken_node.outputs.steps import Sink, Step
from metatoken_node.outputs.video import Pictures
from metatoken_node.recordings import Recording, Selection
from metatoken_node.system.stopping import Output, closing_whole, uninterrupted
from metatoken_node.types import FrameResult, State


def targets(folder: Path, coco: Path | None) -> list[Path]:
    return [*(folder / name for name in names.OF_REPLAY), *filter(None, [coco])]


def replay(
    recording: Recording,
    selection: Selection,
    detector: Detector,
    folder: Path,
    coco: Path | None = None,
) -> Counter[State]:
    """Write all the results in `folder`, and count the verdicts of each state."""
    camera, count = detector.camera, selection.count(recording)
    first, rest = _started(recording, selection, detector)
    topics, clips = (
        Topics.compressed(camera.name, camera.config),
        ClipEncoder(count or recording.frame_count),
    )
    check_bag_folder(folder / names.BAG)
    with superseding(targets(folder, coco)), ExitStack() as files:

        def opened(output: Output) -> Output:
            return files.enter_context(closing_whole(output))

        bag = BagWriter(folder / names.BAG, topics, recording.frame_id)
        sinks: list[Sink] = [
            opened(BagSink(bag, camera.lens, round(detector.config.filter.deadline_s * 1e9))),
            opened(Pictures(folder / names.VIDEO, clips)),
            verdicts := opened(results.VerdictFiles(folder, recording.title, clips.clips())),
            opened(ObservationFile(folder / names.OBSERVATIONS)),
        ]
        if coco:
            sinks.append(
                opened(Predictions(coco, recording.image_ids, recording.pedestrian_category))
            )
        write_layout(folder / names.LAYOUT, topics)
        bag.describe(recording.described(camera.config), first[0].stamp_ns)
        is_all_lost = True
        for step, result in chain([first], rest):
            with uninterrupted():
                for sink in sinks:
                    sink.write(step, result)
            is_all_lost &= step.view is None
        with uninterrupted():
            verdicts.finish([*recording.damage, *filter(None, [camera.no_distances])])
        if is_all_lost:
            raise MetaTokenError(f"no frame can be decoded: {first[0].problem}")
    return verdicts.states


def observe(recording: Recording, selection: Selection, detector: Detector, path: Path) -> None:
    """Save the observations alone."""
    first, rest = _started(recording, selection, detector)
    with closing_whole(ObservationFile(path)) as file:
        for step, result in chain([first], rest):
            file.write(step, result)


def _started(
    recording: Recording, selection: Selection, detector: Detector
) -> tuple[tuple[Step, FrameResult], Iterator[tuple[Step, FrameResult]]]:
    """The first frame and the rest. A run that cannot start leaves no files, and replaces none."""
    count = selection.count(recording)
    run = iter(tqdm(detector.steps(recording, selection), total=count, unit="frame", disable=None))
    return next(run), run
