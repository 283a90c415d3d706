"""Each feature's time, on small and large inputs.

scripts/test -s benchmarks/interfaces.py
"""

import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from scenes import DATA, save_images

from metatoken_node import Config, Describer
from metatoken_node.camera.mosaic import resized
from metatoken_node.captions.captioner import PROMPT, captioning_model
from metatoken_node.captions.generation import generate
from metatoken_node.recordings import first_images, open_recording
from metatoken_node.tools.bench.stages import WHOLE_FRAME, time_stages
from metatoken_node.training.photos import read_photos

FRAMES = 40
DRIVE, FAST_DRIVE = (DATA / "driving" / name for name in ("camvid-0016E5", "camvid-0016E5_15hz"))
THINGS = [
    "a cyclist",
    "a dog",
    "a traffic cone",
    "a wheelchair",
    "a pram",
    "a horse",
    "a ball",
    "a bus",
]
CASES = {
    "640x480": ((640, 480), {}),
    "1280x720": ((1280, 720), {}),
    "1920x1280": ((1920, 1280), {}),
    "3840x2160": ((3840, 2160), {}),
    "boxes alone": ((1280, 720), {"sources": ["boxes"]}),
    "language model alone": ((1280, 720), {"sources": ["vlm"]}),
    "15 regions": ((1280, 720), {"cameras": {"front": {"regions": "grid"}}}),
    "1 question": ((1280, 720), {"watch": {"things": THINGS[:1]}}),
    "8 questions": ((1280, 720), {"watch": {"things": THINGS}}),
}


def frames(size):
    return [resized(each, *size) for each in first_images(open_recording(FAST_DRIVE), FRAMES)]


def timed(run, *arguments, **options):
    start = time.perf_counter()
    return run(*arguments, **options), time.perf_counter() - start


def command_s(*arguments):
    command = [sys.executable, "-m", "metatoken_node", *map(str, arguments)]
    return timed(subprocess.run, command, check=True, capture_output=True)[1]


@pytest.mark.parametrize("name", CASES)
def test_library(name):
    size, settings = CASES[name]
    run = time_stages(Config(**settings), None, frames(size))
    assert len(run.seconds[WHOLE_FRAME]) == FRAMES
    medians = ", ".join(
        f"{stage} {1000 * np.median(each):.0f}" for stage, each in run.seconds.items()
    )
    mean_ms = 1000 * np.mean(run.seconds[WHOLE_FRAME])
    print(f"\n{name}: mean {mean_ms:.0f}; {medians} ms; {run.peak_memory_mb:.0f} MB")


@pytest.mark.parametrize("name", list(CASES)[:4])
def test_replay(name, tmp_path):
    folder = save_images(
        tmp_path / "in", frames(CASES[name][0]), [f"{n}.jpg" for n in range(FRAMES)]
    )
    one, every = (
        command_s("replay", folder, "--horizon", 0.5, "--end", end, "--out", tmp_path / str(end))
        for end in (1, FRAMES)
    )
    each = (every - one) / (FRAMES - 1)
    print(f"\nreplay, {name}: {one:.1f} s for one frame, then {each:.3f} s each")


def test_scoring_a_description():
    """Against the same text from a decoder that exports nothing."""
    images = [each.read() for each in read_photos(DATA / "coco", 5, "held")[:10]]
    bare = Config().model.model_copy(update={"attention_layers": ()})
    with Describer() as describer, closing(captioning_model(bare)) as model:

        def write(image):
            [turn] = model.read([describer.captioner.encode(image)], model.after_image(PROMPT))
            return "".join(
                model.vocabulary.pieces(each.token for each in generate(model, turn, "greedy"))
            )

        plain_s = scored_s = 0
        for image in images:
            (text, plain), (description, scored) = (
                timed(write, image),
                timed(describer.describe, image),
            )
            assert description.text == text.strip()
            plain_s, scored_s = plain_s + plain, scored_s + scored
        print(f"\nGreedy: {plain_s / len(images):.2f} s, scoring adds {scored_s / plain_s - 1:.1%}")
        for decoding in ("nucleus", "beam"):
            print(f"{decoding}: {timed(describer.describe, images[0], decoding)[1]:.1f} s")


def test_label_and_calibrate(tmp_path, monkeypatch):
    from metatoken_node.system.files import cache_folder

    (tmp_path / "metatoken").mkdir()
    (tmp_path / "metatoken" / "models").symlink_to(cache_folder() / "models")
    monkeypatch.setenv("HF_HOME", str(cache_folder().parent / "huggingface"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    sample, bundle = tmp_path / "sample", tmp_path / "my.bundle"
    print(f"\nlabel, 40 frames: {command_s('label', DRIVE, '--frames', 40, '--out', sample):.0f} s")
    print(f"calibrate, 204 frames: {command_s('calibrate', DRIVE, '--out', bundle):.0f} s")
    print(f"calibrate, the 40 again: {command_s('calibrate', sample, '--out', sample / 'b'):.0f} s")
