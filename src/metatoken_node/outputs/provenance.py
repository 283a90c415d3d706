"""The settings that shaped an observation, and whether a config asks for others."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from metatoken_node.camera.cells import chosen_regions, nothing_seen
from metatoken_node.config import CameraConfig, Config
from metatoken_node.errors import MetaTokenError
from metatoken_node.system.documents import Document
from metatoken_node.system.files import as_text, checksum
from metatoken_node.types import Observation

# These say where frames and weights come from and what runs them, which a desk and a vehicle need
# not share.
_WIRING = {"topic", "compressed", "info_topic", "odometry_topic", "reliability"}
_WIRING |= {"folder", "prepared_only", "provider", "threads"}
_WIRING |= {"primary_topic", "primary_classes", "primary_threshold", "primary_size", "rois_topic"}
_WIRING |= {"pedestrian_labels", "frame_id"}
_NO_PREFERENCE = {"model.precision": "auto", "camera.rectified": False}
_SHOWN_BY_OBSERVATIONS = {"sources", "horizon", "upside_down", "bonnet", "regions", "things"}


def recorded_settings(config: Config) -> str:
    """As JSON. `config` has one camera, and names the bundles and the precision that are in use."""
    settings = dict(_shaping(config, config.camera(), only_given=False))
    stored = {
        key: _fingerprinted(value) if isinstance(value, Path) else value
        for key, value in settings.items()
    }
    return json.dumps({"camera": config.camera_name(), **stored}, separators=(",", ":"))


def check_settings(config: Config, settings: str) -> None:
    """Refuse a config that gives a setting another value than the run had."""
    try:
        run = dict(json.loads(settings))
    except (ValueError, TypeError):
        raise MetaTokenError("the saved settings are damaged") from None
    own = config.cameras.get(str(run.get("camera")))
    cameras = [own] if own else config.cameras.values()
    _refuse([list(_differences(config, camera, run)) for camera in cameras])


def check_observed(config: Config, observations: Sequence[Observation]) -> list[str]:
    """As `check_settings`, for format 1, which saved none. Returns the keys that it cannot tell."""
    cameras = config.cameras.values()
    _refuse([list(_contradictions(config, camera, observations)) for camera in cameras])
    given = {key for camera in cameras for key, _ in _shaping(config, camera, only_given=True)}
    return sorted(key for key in given if key.rpartition(".")[2] not in _SHOWN_BY_OBSERVATIONS)


def _refuse(by_camera: Sequence[Sequence[str]]) -> None:
    if differences := min(by_camera, key=len):
        raise MetaTokenError(
            "with saved observations only the filter's settings can change, but "
            f"{'; '.join(differences)}. Replay the recording with this config instead"
        )


def _shaping(config: Config, camera: CameraConfig, only_given: bool) -> Iterator[tuple[str, Any]]:
    sections: dict[str, Document] = {"camera": camera, "model": config.model, "watch": config.watch}
    sections |= {"boxes": config.boxes, "schedule": config.schedule}
    if config.sources:
        yield "sources", config.sources
    for prefix, section in sections.items():
        for name, value in section:
            key = f"{prefix}.{name}"
            is_given = name in section.model_fields_set and value not in (None, ())
            is_given &= value != _NO_PREFERENCE.get(key)
            if name not in _WIRING and (is_given or not only_given):
                yield key, _plain(value)


def _plain(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    return {
        name: dict(each) if isinstance(each, Document) else each for name, each in value.items()
    }


def _fingerprinted(path: Path) -> dict[str, str]:
    return {"name": as_text(path.name), "crc32c": checksum(path)}


def _differences(config: Config, camera: CameraConfig, run: Mapping[str, Any]) -> Iterator[str]:
    for key, value in _shaping(config, camera, only_given=True):
        was = run.get(key)
        if isinstance(value, Path):
            was = was if isinstance(was, dict) else {}
            # A vehicle's files are seldom at the desk, and then their names must do.
            if not value.is_file() and as_text(value.name) == was.get("name"):
                continue
            if not value.is_file() or checksum(value) != was.get("crc32c"):
                yield f"{key} is not the file that the run had ({was.get('name', 'none')})"
        elif json.loads(json.dumps(value)) != was:
            yield f"{key} is {json.dumps(value)}, and the run had {json.dumps(was)}"


def _contradictions(
    config: Config, camera: CameraConfig, observations: Sequence[Observation]
) -> Iterator[str]:
    first = next((each for each in observations if each.heat), observations[0])
    regions, asked = (
        tuple(each.turned(*first.size) if first.upside_down else each for each in part)
        for part in (first.regions, [each.region for each in first.heat])
    )
    sightings = max((each.sightings for each in observations), key=len)
    height_px, mounting = first.size[1], first.mounting
    names = [each.name for each in nothing_seen(camera).regions]
    agrees = {
        "sources": config.sources == ("vlm",),
        "camera.horizon": camera.horizon == first.horizon,
        "camera.upside_down": camera.upside_down == first.upside_down,
        "camera.height_m": not mounting or math.isclose(camera.height_m or 0, mounting.height_m),
        "camera.bonnet": not asked or round(camera.bonnet * height_px) == asked[-1].box.bottom,
        "camera.extra_regions": False,
        "camera.regions": names == [each.name for each in regions]
        and (not asked or chosen_regions(camera, asked, height_px) == regions),
        "watch.things": config.watch.things == tuple(each.thing for each in sightings),
    }
    for key, _ in _shaping(config, camera, only_given=True):
        if not agrees.get(key, True):
            yield f"{key} is not what the run had"
