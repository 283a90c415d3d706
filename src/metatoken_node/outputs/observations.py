"""Observations on disk, so that filtering can run again without the model."""

import json
from collections.abc import Iterator
from pathlib import Path

from metatoken_node.errors import MetaTokenError
from metatoken_node.messages import json_form, reading
from metatoken_node.messages.building import Builder
from metatoken_node.outputs.lines import LineFile
from metatoken_node.outputs.steps import Step
from metatoken_node.recordings.bags.records import Report
from metatoken_node.recordings.frames import cut_off
from metatoken_node.types import FrameResult

FORMAT_VERSION = 2
_LONGEST_LINE_BYTES = 16 << 20
_build = Builder(json_form.make)


class ObservationFile:
    def __init__(self, path: Path) -> None:
        self._file = LineFile(path)

    def write(self, step: Step, result: FrameResult) -> None:
        self._file.write(observation_line(step))

    def close(self) -> None:
        self._file.close()


def observation_line(step: Step) -> str:
    header = _build.header(step.stamp_ns, "")
    record = {
        "format_version": FORMAT_VERSION,
        "frame": step.number,
        "problem": step.problem or "",
        "observation": _build.observation(header, step.observation, step.stamp_ns),
    }
    if step.labels is not None:
        record["labels"] = _build.labels(header, step.labels)
    return json.dumps(record, allow_nan=False, separators=(",", ":")) + "\n"


def read_steps(path: Path, report: Report) -> Iterator[Step]:
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE_BYTES), b""), 1):
            try:
                yield from [_read_step(line, path)] if line.strip() else []
            except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
                if number == 1 or line.endswith(b"\n") or file.read(1):
                    raise MetaTokenError(
                        f"{path}: line {number} is not a saved observation"
                    ) from None
                report(cut_off(path))


def _read_step(line: bytes, path: Path) -> Step:
    record = json_form.parse(line)
    if record.format_version not in range(1, FORMAT_VERSION + 1):
        raise MetaTokenError(
            f"{path}: has format {record.format_version}; this release reads up to {FORMAT_VERSION}"
        )
    return Step(
        int(record.frame),
        reading.to_ns(record.observation.header.stamp),
        reading.read_observation(record.observation),
        reading.read_labels(record.labels) if hasattr(record, "labels") else None,
        str(record.problem) or None,
    )
