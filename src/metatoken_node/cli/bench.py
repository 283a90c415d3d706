"""metatoken bench"""

import json
from argparse import Namespace
from dataclasses import asdict

from metatoken_node.camera.regions import check_frame_size
from metatoken_node.cli.console import load_config
from metatoken_node.recordings import first_images, open_recording
from metatoken_node.tools.bench.timing import compare, noise_frames


def run(arguments: Namespace) -> None:
    config = load_config(arguments)
    if arguments.input:
        recording = open_recording(
            arguments.input, 1, arguments.topic, config.camera(arguments.camera)
        )
        images = first_images(recording, arguments.frames)
    else:
        check_frame_size(*arguments.size)
        images = list(noise_frames(arguments.frames, arguments.size))
    timings = compare(config, arguments.camera, images)
    if arguments.json:
        print(json.dumps(asdict(timings), indent=2))
        return
    print(
        f"{timings.width_px}x{timings.height_px}, {timings.threads} threads, {timings.provider}\n"
    )
    print(f"{'Stage':<12}{'median':>10}{'99%':>10}")
    for stage, spent in timings.stages.items():
        print(f"{stage:<12}", *(f"{1000 * each:7.1f} ms" for each in spent.values()), sep="")
    print(
        f"\nDetector         {timings.seconds_per_frame:.3f} s a frame at 10 Hz, "
        f"{timings.peak_memory_mb} MB resident at most, "
        f"first verdict after {timings.start_up_s:.1f} s\n"
        f"Stock llama.cpp  {timings.baseline_seconds_per_frame:.3f} s a frame\n"
        f"Speed-up         {timings.speedup:.1f}x"
        + (
            f"; {timings.vlm_speedup:.1f}x for the language model's pass"
            if timings.vlm_speedup
            else ""
        )
    )
