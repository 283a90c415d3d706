"""However a file is mangled, reading it ends in frames or in one line that names it."""

import os
import random
from contextlib import suppress
from functools import partial

import pytest
from containers import specks, storage_of, write_bag, write_waymo_v1, write_waymo_v2
from scenes import STRONG, observation, save_images

from metatoken_node import MetaTokenError
from metatoken_node.config import Config
from metatoken_node.outputs.observations import observation_line
from metatoken_node.outputs.steps import Step
from metatoken_node.recordings import open_recording
from metatoken_node.tools.refilter import SavedRun, refilter

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "100"))
IMAGES = specks(3, 4)


def mutants(path):
    original, chance = path.read_bytes(), random.Random(0)
    places = [
        index for index, byte in enumerate(original) if byte or any(original[index - 8 : index])
    ]
    for _ in range(ROUNDS):
        data = bytearray(original)
        for at in chance.choices(places, k=chance.randint(1, 3)):
            patch = chance.choice(
                [chance.randbytes(1), b"\xff" * 8, bytes(8), b"-", b"9e999", b"null"]
            )
            data[at : at + len(patch)] = patch
        path.write_bytes(data[: chance.choice([None, None, chance.choice(places)])])
        yield


def bag(kind, folder):
    return storage_of(write_bag(folder, IMAGES, kind))


def parquet(component, folder):
    return write_waymo_v2(folder, IMAGES) / component / "s.parquet"


def kitti(name, text, folder):
    save_images(folder / "image_02" / "0000", IMAGES)
    (folder / name).mkdir()
    (folder / name / "0000.txt").write_text(text)
    return folder / name / "0000.txt"


WRITERS = {
    **{
        kind: partial(bag, kind) for kind in ("mcap", "mcap+storage", "sqlite3", "ros1", "ros1+lz4")
    },
    **{name: partial(parquet, f"camera_{name}") for name in ("image", "box", "calibration")},
    "metadata": lambda folder: write_bag(folder, IMAGES, "mcap") / "metadata.yaml",
    "tfrecord": partial(write_waymo_v1, images=IMAGES),
    "kitti labels": partial(kitti, "label_02", "1 2 Pedestrian 0 0 0 1.5 2.5 3.5 4.5\n" * 2),
    "kitti calib": partial(kitti, "calib", "P2: 80.0 0 32.0 4 0 80.0 30.0 0 0 0 1 0"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_mangled_recording(tmp_path, name):
    for _ in mutants(WRITERS[name](tmp_path)):
        try:
            for frame in open_recording(tmp_path):
                assert 0 <= frame.stamp_ns <= 2**31 * 10**9
                with suppress(MetaTokenError):
                    assert frame.read().shape[2] == 3
        except MetaTokenError as error:
            assert str(error).startswith(str(tmp_path))


def test_mangled_observations(tmp_path):
    path = tmp_path / "observations.jsonl"
    path.write_text(
        "".join(observation_line(Step(n, n, observation(STRONG), ())) for n in range(2))
    )
    for _ in mutants(path):
        try:
            assert sum(refilter(SavedRun(path, None), Config(), tmp_path / "out").values()) in (
                4,
                8,
            )
        except MetaTokenError as error:
            assert str(error).startswith(str(path))
