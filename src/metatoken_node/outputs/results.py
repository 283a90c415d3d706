"""The two outputs of a results folder that need no images."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from metatoken_node.outputs.jsonl import json_line
from metatoken_node.outputs.lines import LineFile
from metatoken_node.outputs.names import DETECTIONS, REPORT
from metatoken_node.outputs.report.writer import ReportWriter
from metatoken_node.outputs.steps import Step
from metatoken_node.types import FrameResult, State

WIDENED = "No horizon was given or found, so the crop is widened. --horizon sees further."


class VerdictFiles:
    def __init__(self, folder: Path, title: str, clips: Iterator[str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._lines = LineFile(folder / DETECTIONS)
        self._report = ReportWriter(folder / REPORT, title, clips)
        self._is_widened = False
        self.states: Counter[State] = Counter()

    def write(self, step: Step, result: FrameResult) -> None:
        self._lines.write(json_line(step.number, result, step.problem))
        self._report.write(step, result)
        self.states.update(verdict.state for verdict in result.verdicts)
        self._is_widened |= result.horizon is None and any(step.observation.size)

    def finish(self, damage: Sequence[str]) -> None:
        self._report.finish([*damage, WIDENED] if self._is_widened else damage)

    def close(self) -> None:
        self._lines.close()
        self._report.close()
