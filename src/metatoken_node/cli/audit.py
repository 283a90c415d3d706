"""metatoken audit"""

import logging
import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

from metatoken_node.audit.summary import in_words
from metatoken_node.cli.console import (
    CAMERA_OPTIONS,
    chosen_frames,
    chosen_recording,
    claim,
    load_config,
)
from metatoken_node.config import CameraConfig, Config
from metatoken_node.errors import MetaTokenError
from metatoken_node.outputs import names
from metatoken_node.outputs.coco import LABELS, check_unused
from metatoken_node.outputs.destination import superseding
from metatoken_node.recordings import Recording
from metatoken_node.recordings.primary import Answers, read_answers
from metatoken_node.tools.audit import Audit
from metatoken_node.tools.refilter import SavedRun

OVER_THE_RATE = 3
_log = logging.getLogger(__name__)


def run(arguments: Namespace) -> int:
    config, out, export = load_config(arguments), arguments.out, arguments.export
    _check_folders(arguments)
    name, camera = config.camera_name(arguments.camera), _camera(config, arguments)
    recording = chosen_recording(arguments, camera)
    answers = read_answers(recording, arguments.primary or camera.primary_topic)
    targets = [out / each for each in names.OF_AUDIT]
    claimed, read = (
        targets + ([export / LABELS] if export else []),
        [*recording.files, *answers.files],
    )
    if arguments.saved:
        config, saved = config.with_camera(name, camera), SavedRun(arguments.saved, None, name)
        with claim(arguments, config, claimed, [*read, *saved.observation_files]):
            audit = Audit(recording, chosen_frames(arguments), saved, answers, config)
            alignment = audit.aligned()
            with superseding(targets):
                summary = audit.write(alignment, out, export)
    else:
        config = config.with_camera(name, recording.mounted(camera))
        with claim(arguments, config, [*claimed, out / names.OBSERVATIONS], read):
            summary = _with_models(arguments, config, recording, answers, targets)
    for notice in answers.notices:
        _log.warning("%s", notice)
    print(*in_words(summary), sep="\n")
    print(f"Report: {out / names.REPORT}\nDisagreements: {out / names.DISAGREEMENTS}")
    return _status(summary, arguments.fail_over)


def _with_models(
    arguments: Namespace,
    config: Config,
    recording: Recording,
    answers: Answers,
    targets: list[Path],
) -> dict[str, Any]:
    # These are slow to import, and --saved needs neither.
    from metatoken_node.survey.mounting import detector_for
    from metatoken_node.tools.replay import observe

    out, selection = arguments.out, chosen_frames(arguments)
    is_fresh = not (out / names.OBSERVATIONS).exists()
    with superseding([*targets, out / names.OBSERVATIONS]):
        with detector_for(config, recording) as detector:
            observe(recording, selection, detector, out / names.OBSERVATIONS)
        audit = Audit(recording, selection, SavedRun(out, None), answers, detector.config)
        try:
            alignment = audit.aligned()
        except MetaTokenError as error:
            hint = f". With --saved {shlex.quote(str(out))} the models need not run again"
            raise MetaTokenError(f"{error}{hint * is_fresh}") from None
        return audit.write(alignment, out, arguments.export)


def _check_folders(arguments: Namespace) -> None:
    if (arguments.input / names.OBSERVATIONS).exists() and not arguments.saved:
        raise MetaTokenError(
            f"{arguments.input} holds a run's results; name the recording, and this with --saved"
        )
    if (arguments.out / names.DETECTIONS).exists():
        raise MetaTokenError(f"{arguments.out} holds a replay's results; choose another --out")
    if arguments.export:
        check_unused(arguments.export, "--export")


def _camera(config: Config, arguments: Namespace) -> CameraConfig:
    """Keys that nobody gave stay unset, so that saved observations may have had others."""
    keys = "primary_classes", "primary_threshold", "primary_size"
    options = {key: key for key in keys} | CAMERA_OPTIONS
    given = {
        key: vars(arguments)[own]
        for key, own in options.items()
        if vars(arguments)[own] is not None
    }
    checked = config.camera(arguments.camera, **given)
    own = config.cameras[config.camera_name(arguments.camera)]
    return own.model_copy(update={key: getattr(checked, key) for key in given})


def _status(summary: dict[str, Any], most: float | None) -> int:
    names = {"miss_rate": "miss rate", "ghost_rate": "ghost rate"}
    over = [key for key in names if most is not None and summary[key] > most]
    for key in over:
        _log.warning("The %s, %.1f%%, is over --fail-over", names[key], 100 * summary[key])
    return OVER_THE_RATE if over else 0
