"""metatoken survey"""

import json
import math
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from PIL import Image

from metatoken_node.camera.ground import Ground
from metatoken_node.camera.lens import Lens
from metatoken_node.camera.regions import check_image
from metatoken_node.cli.console import chosen_camera, chosen_recording, claim, load_config
from metatoken_node.config import CameraConfig, Config
from metatoken_node.detector import Detector
from metatoken_node.errors import MetaTokenError, naming
from metatoken_node.outputs.destination import superseding
from metatoken_node.outputs.preview import previewed
from metatoken_node.recordings import first_images
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.sources.models import Models
from metatoken_node.survey.looking import Survey, survey
from metatoken_node.survey.mounting import why_sideways
from metatoken_node.survey.suitability import Suitability, suitability
from metatoken_node.system.documents import write_yaml

_CONFIG, _PICTURE = "config.yaml", "survey.png"
_ORIENTATIONS = {None: None, 0: "upright", 1: "sideways", 2: "upside_down", 3: "sideways"}


def run(arguments: Namespace) -> None:
    config = load_config(arguments)
    name, camera = config.camera_name(arguments.camera), chosen_camera(config, arguments)
    recording = chosen_recording(arguments, camera)
    usual = None if arguments.json else Path(f"survey-{recording.path.resolve().stem}")
    out, lens = arguments.out or usual, configured_lens(camera) or recording.lens
    targets = [out / _CONFIG, out / _PICTURE] if out else []
    with claim(arguments, config, targets, recording.files), closing(Models(config)) as models:
        with naming(recording.path):
            check_image(*first_images(recording, 1))
        if not (found := survey(recording, models.boxes, camera.upside_down)):
            raise MetaTokenError(f"{recording.path}: too few frames can be decoded")
        camera, lens = _mounted(camera, lens, found), lens and lens.for_images(*found.size)
        plain = camera.model_copy(update={"regions": "quadrants", "extra_regions": None})
        with Detector(config.with_camera(name, plain), lens=lens, models=models) as detector:
            fit = suitability(detector, found.samples)
        record = _record(found, Ground.of(camera, lens, found.size), fit)
        if out:
            picture = previewed(found.samples[len(found.samples) // 2].image, plain, lens)
            with superseding(targets):
                Image.fromarray(picture).save(out / _PICTURE)
                _write_config(config, name, camera, out / _CONFIG)
    if arguments.json:
        print(json.dumps(record, indent=2))
        return
    print(*_in_words(found, record), *_on_the_bundle(fit, record["advice"]), sep="\n")
    print(f"Check the picture: {targets[1]}\nThen use: --config {targets[0]}")


def _mounted(camera: CameraConfig, lens: Lens | None, found: Survey) -> CameraConfig:
    """A height that the user has measured is better than ours."""
    changes: dict[str, object] = {}
    if found.turns in (0, 2):
        changes["upside_down"] = found.turns == 2
    if found.sure:
        changes |= {"horizon": found.sure.horizon, "bonnet": found.bonnet or camera.bonnet}
        changes["height_m"] = camera.height_m or (found.sure.height_m if lens else None)
    return camera.model_copy(update=changes)


def _record(found: Survey, ground: Ground | None, fit: Suitability) -> dict[str, Any]:
    sure, placed = found.sure, found.sure if ground else None
    return {
        "horizon": sure and sure.horizon,
        "horizon_error": sure and sure.error,
        "bonnet": found.bonnet,
        "orientation": _ORIENTATIONS[found.turns],
        "pitch_deg": placed and ground and round(math.degrees(ground.mounting.pitch_rad), 1),
        "height_m": placed and placed.height_m,
        "height_error_m": placed and placed.height_error_m,
        "frames": found.frames,
        "boxes": found.estimate.boxes if found.estimate else 0,
        "bundle_suits": False if found.is_sideways else fit.suits,
        "unknown_share": fit.unknown,
        "blind_share": fit.blind,
        "disagreeing_share": fit.disagreeing,
        "advice": [f"{why_sideways(found).capitalize()}."] if found.is_sideways else fit.advice,
    }


def _in_words(found: Survey, record: dict[str, Any]) -> Iterator[str]:
    if found.turns == 2:
        yield "The camera is upside down. Rows are those of the upright picture."
    if not (sure := found.sure):
        if not found.is_sideways:
            cause = "disagree, as on hills" if found.estimate else "are too few"
            yield (
                f"Horizon: not found. The people and cars in {found.frames} frames {cause}. "
                "Try a longer drive on a level street, or try values with `metatoken preview`."
            )
        return
    yield (
        f"Horizon: {sure.horizon:.3f}, give or take {sure.error:.3f}, "
        f"from {sure.boxes} people and cars in {found.frames} frames."
    )
    if found.bonnet is None:
        yield "Bonnet: cannot be told unless the vehicle moves."
    elif found.bonnet < 1:
        yield f"Bonnet: from row {found.bonnet}. With this config nothing below it is watched."
    else:
        yield "Bonnet: none in view."
    if (pitch_deg := record["pitch_deg"]) is None:
        yield "Pitch and height: give --hfov, or a calibration in the config."
    else:
        yield (
            f"Pitch: {abs(pitch_deg)} degrees {'down' if pitch_deg >= 0 else 'up'}. Height: "
            f"{sure.height_m} m, give or take {sure.height_error_m}; a tape measure does better."
        )


def _on_the_bundle(fit: Suitability, advice: list[str]) -> Iterator[str]:
    verdict = "does not suit this camera as it is" if advice else "seems to suit this camera"
    verdict = "cannot be judged from so few frames" if fit.suits is None else verdict
    shares = f"{fit.unknown:.0%} of regions are unknown"
    if fit.disagreeing is not None:
        shares += f", and the sources disagree on {fit.disagreeing:.0%}"
    yield f"The bundle {verdict}: in {fit.frames} frames {shares}."
    yield from advice or [
        "Only `metatoken evaluate`, on labelled drives, can show how many it misses."
    ]


def _write_config(config: Config, name: str, camera: CameraConfig, path: Path) -> None:
    """All that the user's own config says, with its paths made whole."""
    bundle = camera.bundle and camera.bundle.absolute()
    cameras = config.cameras | {name: camera.model_copy(update={"bundle": bundle})}
    whole = config.model_copy(update={"cameras": cameras})
    write_yaml(whole.model_dump(mode="json", exclude_defaults=True), path)
