"""What the commands share: their settings, their claim on where they write."""

from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path

from metatoken_node.camera.ground import Ground
from metatoken_node.camera.lens import Lens
from metatoken_node.camera.ranging import ADULT_M, CHILD_M
from metatoken_node.config import CameraConfig, Config
from metatoken_node.errors import MetaTokenError
from metatoken_node.outputs.destination import claimed
from metatoken_node.recordings import Recording, Selection, open_recording
from metatoken_node.types import State

CAMERA_OPTIONS = {
    "horizon": "horizon",
    "hfov_deg": "hfov",
    "bundle": "bundle",
    "pedestrian_labels": "pedestrian",
}


def load_config(arguments: Namespace) -> Config:
    return Config.load(arguments.config) if arguments.config else Config()


def describing_config(arguments: Namespace) -> Config:
    config = load_config(arguments)
    given = {name: vars(arguments)[name] for name in ("decoding", "words", "bundle")}
    changes = {name: value for name, value in given.items() if value}
    return config.model_copy(update={"describe": config.describe.model_copy(update=changes)})


def chosen_camera(config: Config, arguments: Namespace) -> CameraConfig:
    given = {key: vars(arguments).get(option) for key, option in CAMERA_OPTIONS.items()}
    return config.camera(arguments.camera, **given)


def chosen_recording(arguments: Namespace, camera: CameraConfig) -> Recording:
    return open_recording(arguments.input, arguments.fps, arguments.topic, camera)


def chosen_frames(arguments: Namespace) -> Selection:
    return Selection(arguments.start, arguments.end, vars(arguments).get("live_rate"))


def claim(
    arguments: Namespace, config: Config, targets: Sequence[Path], read: Iterable[Path] = ()
) -> AbstractContextManager[None]:
    """The run reads `read`, and every file that an argument or the config names."""
    given = [
        value for name, value in vars(arguments).items() if name not in ("out", "plots", "coco")
    ]
    sections = [*config.cameras.values(), config.model, config.boxes, config.watch, config.describe]
    given += [value for section in sections for _, value in section]
    named = (each for each in given if isinstance(each, Path) and each.is_file())
    return claimed(targets, chain(named, read), vars(arguments).get("overwrite", False))


def claim_file(
    arguments: Namespace, config: Config, read: Iterable[Path]
) -> AbstractContextManager[None]:
    if arguments.out.is_dir():
        raise MetaTokenError(f"{arguments.out} is a folder; --out must name a file")
    return claim(arguments, config, [arguments.out], read)


def print_states(states: Mapping[State, int]) -> None:
    print("Region verdicts:", ", ".join(f"{states[state]} {state.value}" for state in State))


def print_clear_range(camera: CameraConfig, lens: Lens | None, size: tuple[int, int]) -> None:
    if ground := Ground.of(camera, lens, size):
        ranges = ground.clear_ranges(camera.bonnet)
        print(
            "By geometry alone, someone straight ahead is large enough and in view from "
            f"{ranges['adult']} if {ADULT_M} m tall, and from {ranges['child']} if {CHILD_M} m tall"
        )
