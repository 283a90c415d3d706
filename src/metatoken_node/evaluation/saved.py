"""Results folders as runs to score."""

import logging
from collections.abc import Sequence
from pathlib import Path

from metatoken_node.camera.visibility import DARK_LEVEL
from metatoken_node.evaluation.runs import Run, Seen
from metatoken_node.outputs.saved import read_results
from metatoken_node.system.files import as_text
from metatoken_node.training.labels import whole_drive

_log = logging.getLogger(__name__)


def saved_runs(folders: Sequence[Path]) -> list[Run]:
    """A drive is known by its folder's name."""
    names, runs = [as_text(each.resolve().name) for each in folders], []
    for name, folder in zip(names, folders, strict=True):
        frames = [
            Seen(
                step.stamp_ns,
                step.labels,
                step.observation,
                step.observation,
                {},
                is_dark=step.observation.light < DARK_LEVEL,
                number=step.number,
                saved=result,
            )
            for step, result in read_results(folder, _log.warning)
        ]
        runs.append(Run(whole_drive(name, names), name.partition("-")[0], frames))
    return runs
