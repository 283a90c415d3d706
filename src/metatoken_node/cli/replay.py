"""metatoken replay"""

from argparse import Namespace

from metatoken_node.cli.console import (
    chosen_camera,
    chosen_frames,
    chosen_recording,
    claim,
    load_config,
    print_clear_range,
    print_states,
)
from metatoken_node.outputs import names
from metatoken_node.survey.mounting import detector_for
from metatoken_node.tools.replay import replay, targets


def run(arguments: Namespace) -> None:
    config, out = load_config(arguments), arguments.out
    camera = chosen_camera(config, arguments)
    recording = chosen_recording(arguments, camera)
    config = config.with_camera(config.camera_name(arguments.camera), recording.mounted(camera))
    with (
        claim(arguments, config, targets(out, arguments.coco), recording.files),
        detector_for(config, recording) as detector,
    ):
        print_states(replay(recording, chosen_frames(arguments), detector, out, arguments.coco))
    print_clear_range(detector.camera.config, detector.camera.lens, detector.observation.size)
    print(f"Report: {out / names.REPORT}\nDetections: {out / names.DETECTIONS}")
    print(f"Video: {out / names.VIDEO}\nBag: {out / names.BAG}")
