"""Regions other than the four that are asked about: the paper's grid, or the user's own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from metatoken_node.camera.regions import NOTHING_SEEN
from metatoken_node.config import RegionChoice
from metatoken_node.errors import MetaTokenError
from metatoken_node.types import Box, Observation, Reason, Region

_GRID_ROWS = {"far": "far", "middle": "close", "close": "close"}
_GRID_COLUMNS = 5


def grid(asked: Sequence[Region]) -> tuple[Region, ...]:
    """Five columns: over the far band, and over each half of the close one."""
    top, seam, (width, bottom) = asked[0].box.top, asked[0].box.bottom, asked[-1].box[2:]
    xs = [round(x) for x in np.linspace(0, width, _GRID_COLUMNS + 1)]
    rows = zip(_GRID_ROWS.items(), pairwise((top, seam, (seam + bottom) // 2, bottom)), strict=True)
    return tuple(
        Region(f"{name}_{column}", band, Box(left, upper, right, lower))
        for (name, band), (upper, lower) in rows
        for column, (left, right) in enumerate(pairwise(xs), 1)
    )


def chosen_regions(
    choice: RegionChoice, asked: Sequence[Region], height_px: int
) -> tuple[Region, ...]:
    """`asked` are the four regions, upright. So is the result, which never reaches past them."""
    if isinstance(choice, str):
        return tuple(asked) if choice == "quadrants" else grid(asked)
    scale = (asked[-1].box.right, height_px) * 2
    return tuple(
        cell(name, Box(*(round(edge * by) for edge, by in zip(edges, scale, strict=True))), asked)
        for name, edges in choice.items()
    )


def cell(name: str, box: Box, asked: Sequence[Region]) -> Region:
    """The part of `box` that is watched."""
    top, seam, bottom = asked[0].box.top, asked[0].box.bottom, asked[-1].box.bottom
    box = box._replace(top=max(box.top, top), bottom=min(box.bottom, bottom))
    if min(box.width, box.height) < 1:
        raise MetaTokenError(f"the region {name} lies outside the watched rows, {top} to {bottom}")
    return Region(name, "far" if box.top + box.height / 2 < seam else "close", box)


def nothing_seen(choice: RegionChoice) -> Observation:
    """Stands in for the last observation until a camera's first frame gives the regions a size."""
    regions = NOTHING_SEEN.regions
    if not isinstance(choice, str):
        regions = tuple(Region(name, "close", regions[0].box) for name in choice)
    elif choice == "grid":
        regions = grid(regions)
    return replace(NOTHING_SEEN, regions=regions).voided(Reason.STALE)
