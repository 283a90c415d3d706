"""A results folder, read back."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from metatoken_node.errors import MetaTokenError
from metatoken_node.outputs import names
from metatoken_node.outputs.observations import read_steps
from metatoken_node.outputs.steps import Step
from metatoken_node.recordings.bags.records import Report
from metatoken_node.system.files import child_named, visible_children
from metatoken_node.types import Box, FrameResult, Pedestrian, Reason, Score, State, Verdict

_DEEPEST = 3


class _Region(BaseModel):
    name: str
    state: State
    reason: Reason | None
    p_pedestrian: float | None
    answer: Literal["yes", "no"] | None


class _Pedestrian(BaseModel):
    box: Box
    score: float
    track_id: int | None


class _Line(BaseModel):
    frame: int
    stamp_ns: int
    regions: list[_Region]
    pedestrians: list[_Pedestrian]


def results_in(folder: Path, depth: int = _DEEPEST) -> list[Path]:
    """The results folders at or under it."""
    if (folder / names.DETECTIONS).is_file():
        return [folder]
    inner = visible_children(folder) if depth and folder.is_dir() else ()
    return [found for each in inner for found in results_in(each, depth - 1)]


def read_results(folder: Path, report: Report) -> Iterator[tuple[Step, FrameResult]]:
    """The verdicts as they were given, each with its observation and labels."""
    path, saved = folder / names.DETECTIONS, (names.OBSERVATIONS, names.REFILTERED)
    if not (observations := child_named(folder, *saved)):
        raise MetaTokenError(f"{folder}: has no {names.OBSERVATIONS}, which holds the labels")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        texts = ((number, text) for number, text in enumerate(file, 1) if text.strip())
        for (number, text), step in zip(texts, read_steps(observations, report), strict=False):
            try:
                line = _Line.model_validate_json(text)
            except ValidationError:
                raise MetaTokenError(f"{path}: line {number} is not a frame's results") from None
            is_alike = [each.name for each in line.regions] == [
                each.name for each in step.observation.regions
            ]
            if not (is_alike and (line.frame, line.stamp_ns) == (step.number, step.stamp_ns)):
                raise MetaTokenError(f"{path}: line {number} is not of the observation beside it")
            yield step, _result(line, step)


def _result(line: _Line, step: Step) -> FrameResult:
    verdicts = (
        Verdict(
            region,
            own.state,
            own.reason,
            None if own.p_pedestrian is None else Score(own.p_pedestrian, own.answer),
        )
        for region, own in zip(step.observation.regions, line.regions, strict=True)
    )
    people = tuple(Pedestrian(each.box, each.score, each.track_id) for each in line.pedestrians)
    return FrameResult(line.stamp_ns, tuple(verdicts), step.observation.horizon, people)
