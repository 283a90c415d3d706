"""metatoken convert"""

import shlex
from argparse import Namespace

from metatoken_node.cli.console import (
    chosen_camera,
    chosen_frames,
    chosen_recording,
    guard_results,
    load_config,
)
from metatoken_node.convert import convert
from metatoken_node.messages.topics import Topics


def run(arguments: Namespace) -> None:
    config, out = load_config(arguments), arguments.out
    name, camera = config.camera_name(arguments.camera), chosen_camera(config, arguments)
    recording = chosen_recording(arguments, camera)
    guard_results(arguments, out)
    topics = (Topics.raw if arguments.raw else Topics.compressed)(name, camera)
    camera = recording.mounted(camera)
    count = convert(recording, chosen_frames(arguments), camera, topics, out, arguments.storage)
    print(f"Wrote {count} frames on /{topics.image.lstrip('/')}. To play them:")
    print(f"ros2 bag play {shlex.quote(str(out))} --clock")
