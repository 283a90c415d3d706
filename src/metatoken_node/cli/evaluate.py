"""metatoken evaluate"""

import json
from argparse import Namespace
from contextlib import closing
from dataclasses import asdict

from metatoken_node.cli.console import chosen_camera, chosen_frames, load_config, print_figures
from metatoken_node.pipeline import Perception
from metatoken_node.training.cached_model import CachedModel
from metatoken_node.training.evaluation import evaluate
from metatoken_node.training.labels import read_drives


def run(arguments: Namespace) -> None:
    config = load_config(arguments)
    camera = chosen_camera(config, arguments)
    drives = read_drives(arguments.drives, camera, arguments.fps, arguments.topic)
    with closing(CachedModel(config.model)) as model:
        methods = evaluate(
            drives, chosen_frames(arguments), Perception(model, camera), config.filter
        )
    if arguments.json:
        print(json.dumps(methods, default=asdict, indent=2))
    else:
        print_figures(
            {f"{name}, {band}": row for name, rows in methods.items() for band, row in rows.items()}
        )
