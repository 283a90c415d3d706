"""Regions other than the four that are asked about: the paper's grid, or the user's own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from metatoken_node.camera.ground import Ground
from metatoken_node.camera.regions import NOTHING_SEEN
from metatoken_node.config import CameraConfig
from metatoken_node.errors import MetaTokenError
from metatoken_node.region_config import GRID_COLUMNS, GRID_ROWS, Corridor, Shape
from metatoken_node.types import Box, Numbers, Observation, Reason, Region

_LEAST_AREA_PX = 4


def grid(asked: Sequence[Region]) -> tuple[Region, ...]:
    """Five columns: over the far band, and over each half of the close one."""
    top, seam, (width, bottom) = asked[0].box.top, asked[0].box.bottom, asked[-1].box[2:]
    xs = [round(x) for x in np.linspace(0, width, GRID_COLUMNS + 1)]
    rows = zip(GRID_ROWS, pairwise((top, seam, (seam + bottom) // 2, bottom)), strict=True)
    return tuple(
        Region(
            f"{name}_{column}", "far" if name == "far" else "close", Box(left, upper, right, lower)
        )
        for name, (upper, lower) in rows
        for column, (left, right) in enumerate(pairwise(xs), 1)
    )


def chosen_regions(
    camera: CameraConfig, asked: Sequence[Region], height_px: int, ground: Ground | None = None
) -> tuple[Region, ...]:
    """`asked` are the four regions, upright. So is the result, which never reaches past them."""
    size = asked[-1].box.right, height_px
    own = (_shaped(name, shape, asked, size, ground) for name, shape in _own(camera).items())
    return (*_usual(camera, asked), *own)


def _usual(camera: CameraConfig, asked: Sequence[Region]) -> Sequence[Region]:
    return (
        asked if camera.regions == "quadrants" else grid(asked) if camera.regions == "grid" else ()
    )


def _own(camera: CameraConfig) -> dict[str, Shape]:
    return ({} if isinstance(camera.regions, str) else camera.regions) | (
        camera.extra_regions or {}
    )


def _shaped(
    name: str,
    shape: Shape,
    asked: Sequence[Region],
    size: tuple[float, float],
    ground: Ground | None,
) -> Region:
    if not isinstance(shape, Corridor):
        corners = np.reshape(shape, (-1, 2)) * size
    elif ground:
        corners = ground.outline(shape) * size
    else:
        raise MetaTokenError(
            f"the region {name} is in metres, which needs height_m, a horizon or pitch_deg, "
            "and a calibration or hfov_deg"
        )
    if len(corners) == 2:
        return cell(name, Box(*map(round, corners.ravel().tolist())), asked)
    watched = Box(0, asked[0].box.top, size[0], asked[-1].box.bottom)
    points = _cut_to(watched, corners).round().astype(np.int32)
    if cv2.contourArea(points) < _LEAST_AREA_PX:
        raise MetaTokenError(
            f"the region {name} has no area in the watched rows, {watched.top} to {watched.bottom}"
        )
    outline = cv2.approxPolyDP(points, 1, closed=True).reshape(-1, 2)
    around = cell(name, Box(*outline.min(axis=0).tolist(), *outline.max(axis=0).tolist()), asked)
    return replace(around, outline=tuple((int(x), int(y)) for x, y in outline.tolist()))


def _cut_to(box: Box, corners: Numbers) -> Numbers:
    """Sutherland and Hodgman's clipping, an edge of the box at a time."""
    for axis, edge, sign in zip((0, 1, 0, 1), box, (1, 1, -1, -1), strict=True):
        kept = []
        for start, end in pairwise([*corners, *corners[:1]]):
            before, after = sign * (start[axis] - edge), sign * (end[axis] - edge)
            kept += [start] * int(before >= 0)
            if before * after < 0:
                kept.append(start + (end - start) * before / (before - after))
        corners = np.reshape(kept or [box[:2]], (-1, 2))
    return corners


def cell(name: str, box: Box, asked: Sequence[Region]) -> Region:
    """The part of `box` that is watched."""
    top, seam, bottom = asked[0].box.top, asked[0].box.bottom, asked[-1].box.bottom
    box = box._replace(top=max(box.top, top), bottom=min(box.bottom, bottom))
    if min(box.width, box.height) < 1:
        raise MetaTokenError(f"the region {name} lies outside the watched rows, {top} to {bottom}")
    return Region(name, "far" if box.top + box.height / 2 < seam else "close", box)


def nothing_seen(camera: CameraConfig) -> Observation:
    """Stands in for the last observation until a camera's first frame gives the regions a size."""
    asked = NOTHING_SEEN.regions
    own = (Region(name, "close", asked[0].box) for name in _own(camera))
    return replace(NOTHING_SEEN, regions=(*_usual(camera, asked), *own)).voided(Reason.STALE)
