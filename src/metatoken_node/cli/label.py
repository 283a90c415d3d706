"""metatoken label"""

import shlex
from argparse import Namespace

from metatoken_node.cli.console import (
    chosen_camera,
    chosen_frames,
    chosen_recording,
    claim,
    load_config,
)
from metatoken_node.outputs.coco import LABELS, check_unused
from metatoken_node.sources.boxes.model import BoxModel
from metatoken_node.training.proposals import export, varied_frames


def run(arguments: Namespace) -> None:
    config, out = load_config(arguments), arguments.out
    camera = chosen_camera(config, arguments)
    check_unused(out, "--out")
    recording = chosen_recording(arguments, camera)
    with claim(arguments, config, [out / LABELS], recording.files):
        chosen = varied_frames(recording, chosen_frames(arguments), arguments.frames)
        people = export(recording, chosen, recording.mounted(camera), BoxModel(config), out)
    print(f"{len(chosen)} frames with {people} model-labelled pedestrians. To use them:")
    print(f"metatoken calibrate {shlex.quote(str(out))} --out my.bundle")
