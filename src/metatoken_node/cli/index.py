"""metatoken index"""

import logging
from argparse import Namespace
from functools import partial

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from metatoken_node.cli.console import load_config
from metatoken_node.errors import MetaTokenError
from metatoken_node.fleet import tables, workers
from metatoken_node.fleet.tasks import Task, check_models
from metatoken_node.outputs.destination import locked
from metatoken_node.outputs.names import MANIFEST
from metatoken_node.outputs.walking import walk
from metatoken_node.system.stopping import uninterrupted

_log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    config, out = load_config(arguments), arguments.out.absolute()
    given = {
        "horizon": arguments.horizon,
        "hfov_deg": arguments.hfov,
        "primary_topic": arguments.primary,
    }
    camera = config.camera(arguments.camera, **given)
    config = config.with_camera(config.camera_name(arguments.camera), camera)
    if not (paths := walk(arguments.inputs, partial(_log.warning, "Left out: %s"))):
        raise MetaTokenError(f"{arguments.inputs[0]}: holds no recordings")
    tasks = [Task(path, out, config, arguments.fps, arguments.topic) for path in paths]
    check_models(config)
    out.mkdir(parents=True, exist_ok=True)
    outcomes = (
        workers.on_cluster(tasks, arguments.cluster)
        if arguments.cluster
        else workers.on_this_machine(tasks)
    )
    added, bad = 0, 0
    with locked(out / MANIFEST), logging_redirect_tqdm():
        tables.start_index(out)
        try:
            progress = tqdm(outcomes, total=len(tasks), unit="recording", disable=None)
            for number, (path, frames, problem) in enumerate(progress, 1):
                added, bad = added + frames, bad + bool(problem)
                if problem:
                    _log.warning("Left out: %s", problem)
                elif frames:
                    _log.info("%d of %d: %d frames of %s", number, len(tasks), frames, path)
        finally:
            with uninterrupted():
                total = tables.join_parts(out)
    if bad == len(tasks):
        raise MetaTokenError("no recording could be indexed")
    print(f"{len(tasks) - bad} recordings indexed and {bad} left out. ", end="")
    print(f"{added} frames are new, and {out} holds {total}.")
