"""A camera's settings, with what a survey finds wherever nobody has given it."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

from metatoken_node.camera.view import Camera
from metatoken_node.config import CameraConfig, Config
from metatoken_node.detector import Detector
from metatoken_node.errors import MetaTokenError
from metatoken_node.outputs.results import WIDENED
from metatoken_node.pipeline import read_bundles, sources_of
from metatoken_node.recordings import Recording
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.sources.models import Models
from metatoken_node.survey.looking import Survey, survey

_log = logging.getLogger(__name__)


def why_sideways(found: Survey) -> str:
    way = "anticlockwise" if found.turns == 1 else "clockwise"
    return f"the camera lies on its side, where people are missed; turn its pictures {way}"


@contextmanager
def detector_for(config: Config, recording: Recording) -> Iterator[Detector]:
    with closing(Models(config)) as models:
        config = surveyed(config, recording, models)
        if not config.camera().finds_horizon(recording.lens):
            _log.warning("%s", WIDENED)
        yield Detector(config, lens=recording.lens, models=models)


def surveyed(config: Config, recording: Recording, models: Models) -> Config:
    """`config` is of one camera. It gains no bonnet, since nobody has checked what that hides."""
    name, camera = config.camera_name(), config.camera()
    lens = configured_lens(camera) or recording.lens
    lacks_horizon = not camera.finds_horizon(lens)
    is_wanted = lacks_horizon or (camera.hfov_deg and not camera.height_m)
    if not (is_wanted and "boxes" in sources_of(read_bundles(config))):
        return config
    if not (found := survey(recording, models.boxes, camera.upside_down)):
        return config
    changes: dict[str, object] = {}
    if lacks_horizon and found.is_sideways:
        raise MetaTokenError(f"{recording.path}: {why_sideways(found)}, or give --horizon")
    if lacks_horizon and found.turns == 2 and not camera.upside_down:
        changes["upside_down"] = True
    if found.sure and (found.turns != 0 or not camera.upside_down):
        changes |= {"horizon": found.sure.horizon} if lacks_horizon else {}
        changes |= {"height_m": found.sure.height_m} if lens and not camera.height_m else {}
    if not (changes and _suits(own := camera.model_copy(update=changes), recording, found)):
        return config
    told = ", ".join(f"{key} {str(value).lower()}" for key, value in changes.items())
    _log.info("Found in %s: %s", recording.title, told)
    return config.with_camera(name, own)


def _suits(camera: CameraConfig, recording: Recording, found: Survey) -> bool:
    """Whether its regions and its bonnet leave something to watch."""
    try:
        lens = configured_lens(camera) or recording.lens
        Camera("", camera, lens and lens.for_images(*found.size)).view(found.samples[0].image, 0)
    except MetaTokenError:
        return False
    return True
