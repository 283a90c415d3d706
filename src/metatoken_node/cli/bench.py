"""metatoken bench"""

import json
from argparse import Namespace
from dataclasses import asdict

from metatoken_node.benchmark.timing import compare, noise_frames
from metatoken_node.cli.console import load_config
from metatoken_node.recordings import first_images, open_recording


def run(arguments: Namespace) -> None:
    config = load_config(arguments)
    if arguments.input:
        images = first_images(open_recording(arguments.input, 1, arguments.topic), arguments.frames)
    else:
        images = list(noise_frames(arguments.frames))
    timings = compare(config, arguments.camera, images)
    if arguments.json:
        print(json.dumps(asdict(timings), indent=2))
        return
    print(
        f"{timings.width_px}x{timings.height_px}, {timings.threads} threads, {timings.provider}\n"
        f"Detector         {timings.seconds_per_frame:.3f} s a frame, "
        f"{timings.peak_memory_mb} MB resident at most\n"
        f"Stock llama.cpp  {timings.baseline_seconds_per_frame:.3f} s a frame\n"
        f"Speed-up         {timings.speedup:.1f}x"
    )
