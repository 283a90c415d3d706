"""What the index keeps of one frame."""

from typing import Any

import numpy as np
import simplejpeg

from metatoken_node.audit.judging import Comparison
from metatoken_node.camera.mosaic import resized
from metatoken_node.camera.view import View
from metatoken_node.camera.visibility import DARK_LEVEL
from metatoken_node.fleet.tables import class_column
from metatoken_node.fusion.reach import place
from metatoken_node.fusion.sightings import class_scores
from metatoken_node.sources.vlm.phrases import CLASSES
from metatoken_node.types import PERSON, Box, FrameResult, Observation, Pixels, Reason, State

_LONGEST_SIDE_PX, _LARGEST_PICTURE_BYTES = 768, 42_000
_COUNTED_FROM_SCORE = 0.5


def frame_row(
    seen: Observation, result: FrameResult, compared: Comparison | None
) -> dict[str, Any]:
    people = [each for each in result.pedestrians if each.track_id]
    likely = [each for each in people if each.score >= _COUNTED_FROM_SCORE]
    scores = class_scores(seen) | {PERSON: max((each.score for each in people), default=0)}
    kinds = [each.kind for each in compared.disagreements] if compared else None
    return {
        "stamp_ns": result.stamp_ns,
        "width": seen.size[0],
        "height": seen.size[1],
        "pedestrians": len(likely),
        "nearest_m": min((place(each, seen.size[0]).distance_m for each in likely), default=None),
        "calibrated": seen.mounting is not None,
        "missed": None if kinds is None else kinds.count("missed"),
        "ghosts": None if kinds is None else kinds.count("ghost"),
        "light": seen.light,
        "dark": seen.light < DARK_LEVEL,
        "blind": any(each.reason is Reason.BLIND for each in result.verdicts),
        **{
            f"{state.value}_regions": [
                each.region.name for each in result.verdicts if each.state is state
            ]
            for state in (State.PEDESTRIAN, State.UNKNOWN)
        },
        **{class_column(name): scores.get(name, 0) for name in CLASSES},
    }


def pedestrian_rows(result: FrameResult) -> list[dict[str, Any]]:
    return [
        _boxed(each.box, each.score) | {"distance_m": each.position and each.position.distance_m}
        for each in result.pedestrians
        if each.track_id
    ]


def object_rows(seen: Observation) -> list[dict[str, Any]]:
    return [_boxed(each.box, each.score) | {"category": each.category} for each in seen.objects]


def picture_row(view: View) -> dict[str, Any]:
    """Enough to ask a question of it later, with the recording far away."""
    scale = min(_LONGEST_SIDE_PX / max(view.crop.size), 1)
    small = resized(view.image, *(max(round(side * scale), 64) for side in view.crop.size))
    return {"horizon": view.framing.horizon, "bonnet": view.framing.bonnet, "jpeg": _jpeg(small)}


def _jpeg(image: Pixels) -> bytes:
    for quality in (85, 75, 60, 45, 30, 15, 5, 1):
        file = simplejpeg.encode_jpeg(np.ascontiguousarray(image), quality, colorsubsampling="420")
        if len(file) <= _LARGEST_PICTURE_BYTES:
            break
    return bytes(file)


def _boxed(box: Box, score: float) -> dict[str, Any]:
    return {name: round(edge) for name, edge in box._asdict().items()} | {"score": score}
