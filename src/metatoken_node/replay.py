"""Run a recording through the detector, and write what it saw."""

import logging
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from metatoken_node.errors import CorruptImageError, MetaTokenError, naming
from metatoken_node.files import as_text
from metatoken_node.messages.topics import Topics
from metatoken_node.outputs import results
from metatoken_node.outputs.bag import BagWriter
from metatoken_node.outputs.destination import check_bag_folder, superseding
from metatoken_node.outputs.drawing import Canvas, draw_result
from metatoken_node.outputs.lines import LineFile
from metatoken_node.outputs.observations import observation_line
from metatoken_node.outputs.report.pictures import ClipEncoder
from metatoken_node.outputs.steps import Step
from metatoken_node.outputs.video import VideoWriter
from metatoken_node.pipeline import Detector
from metatoken_node.recordings import Frame, Recording, Selection
from metatoken_node.stopping import Output, closing_whole, uninterrupted
from metatoken_node.types import FrameResult, Pixels, State

_log = logging.getLogger(__name__)


class _Seen(NamedTuple):
    frame: Frame
    image: Pixels | None
    step: Step
    result: FrameResult


def replay(
    recording: Recording, selection: Selection, detector: Detector, folder: Path
) -> Counter[State]:
    """Write all the results in `folder`, and count the verdicts of each state."""
    run = _detect(recording, selection, detector)
    first = next(run)  # A run that cannot start leaves no files, and replaces none.
    name, valid_ns = detector.camera_name, round(detector.config.filter.deadline_s * 1e9)
    topics = Topics.compressed(name, detector.camera)
    clips = ClipEncoder(selection.count(recording) or recording.frame_count)
    check_bag_folder(folder / results.BAG)
    with superseding([folder / name for name in results.NAMES]), ExitStack() as files:

        def opened(output: Output) -> Output:
            return files.enter_context(closing_whole(output))

        bag = opened(BagWriter(folder / results.BAG, topics, recording.frame_id))
        verdicts = opened(results.VerdictFiles(folder, recording.title, clips.clips()))
        observations = opened(LineFile(folder / results.OBSERVATIONS))
        video = opened(VideoWriter(folder / results.VIDEO))
        bag.describe(recording.described(detector.camera), first.step.stamp_ns)
        is_all_lost = True
        for frame, image, step, result in chain([first], run):
            width, height = step.observation.size if any(step.observation.size) else (1280, 720)
            canvas = Canvas(np.zeros((height, width, 3), np.uint8) if image is None else image)
            with uninterrupted():
                clips.add(canvas.pixels)
                verdicts.write(step, result)
                observations.write(observation_line(step))
                bag.write_frame(frame, image, detector.lens)
                bag.write_result(step.observation, result, valid_ns)
                video.write(draw_result(canvas, result), result.stamp_ns)
            is_all_lost &= image is None
        with uninterrupted():
            verdicts.finish([*recording.damage, *detector.perception.notices])
        if is_all_lost:
            raise MetaTokenError(f"no frame can be decoded: {first.step.problem}")
    return verdicts.states


def _detect(recording: Recording, selection: Selection, detector: Detector) -> Iterator[_Seen]:
    has_worked = False
    read_next = partial(next, map(_decoded, selection.frames(recording)), None)
    progress = tqdm(total=selection.count(recording), unit="frame", disable=None)
    with progress, ThreadPoolExecutor(1, "reader") as reader:
        upcoming = reader.submit(read_next)
        while decoded := upcoming.result():
            number, frame, image = decoded
            try:
                if isinstance(image, MetaTokenError):
                    raise image
                with naming(f"{recording.path}: frame {number}"):
                    result = detector.detect(image, frame.stamp_ns, frame.motion)
                pixels, problem, has_worked = image, None, True
            except MetaTokenError as error:
                # A size, an encoding or a calibration that has never worked will not start to.
                if not (has_worked or isinstance(error, CorruptImageError)):
                    raise
                pixels, problem, result = (
                    None,
                    as_text(str(error)),
                    detector.lose_frame(frame.stamp_ns),
                )
                _log.warning("%s", problem)
            # The next frame is read while this one is written. The model has every core to itself.
            upcoming = reader.submit(read_next)
            step = Step(number, frame.stamp_ns, detector.observation, frame.labels, problem)
            yield _Seen(frame, pixels, step, result)
            progress.update()


def _decoded(numbered: tuple[int, Frame]) -> tuple[int, Frame, Pixels | MetaTokenError]:
    try:
        return *numbered, numbered[1].read()
    except MetaTokenError as error:
        return *numbered, error.with_traceback(None)
