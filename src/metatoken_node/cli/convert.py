"""metatoken convert"""

import shlex
from argparse import Namespace

from metatoken_node.cli.console import (
    chosen_camera,
    chosen_frames,
    chosen_recording,
    claim,
    load_config,
)
from metatoken_node.messages.topics import Topics
from metatoken_node.tools.convert import convert


def run(arguments: Namespace) -> None:
    config, out = load_config(arguments), arguments.out
    name, camera = config.camera_name(arguments.camera), chosen_camera(config, arguments)
    recording = chosen_recording(arguments, camera)
    topics = (Topics.raw if arguments.raw else Topics.compressed)(name, camera)
    camera = recording.mounted(camera)
    with claim(arguments, config, [out], recording.files):
        count = convert(recording, chosen_frames(arguments), camera, topics, out, arguments.storage)
    print(f"Wrote {count} frames on /{topics.image.lstrip('/')}. To play them:")
    print(f"ros2 bag play {shlex.quote(str(out))} --clock")
