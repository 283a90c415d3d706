"""Pedestrians as the points of an obstacle, for Nav2's collision monitor."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from metatoken_node.messages.building import Builder
from metatoken_node.types import (
    FrameResult,
    Mounting,
    Numbers,
    Pedestrian,
    Position,
    Reason,
    State,
    Verdict,
)

# By default the monitor keeps points 0.05 to 0.5 m high, and wants four of them.
_BODY_M = np.array(
    [(0, left, up) for left, up in product((-0.25, 0, 0.25), (0.15, 0.3, 0.45, 0.9, 1.5))]
)
# From just behind the camera, and close enough together for the smallest stop zone.
_CARPET_M = np.array(
    list(product(np.arange(-1, 20, 0.25), np.arange(-1.5, 1.6, 0.25), (0.15, 0.3, 0.45)))
)
_DOUBT_M = np.array([(3, 0, 0.3)])
_FLOAT32 = 7


def cloud_message(
    build: Builder, header: Any, result: FrameResult, mounting: Mounting | None
) -> Any:
    """In the camera's optical frame, with each person at the nearest that they may be.

    The monitor takes an empty cloud for a free road, and keeps to the last one that came. So there
    always is one, and it is empty only where all is clear. None without a mounting.
    """
    if not mounting:
        return None
    people = (*result.pedestrians, *result.doubted)
    feet = [(*_nearest(each.position, each.range_m), 0) for each in people if each.position]
    points = (np.reshape(feet, (-1, 1, 3)) + _BODY_M).reshape(-1, 3)
    if len(feet) < len(people) or not all(_is_shown(each, people) for each in result.verdicts):
        points = np.vstack([points, _CARPET_M])
    elif not people and any(each.state is not State.CLEAR for each in result.verdicts):
        points = _DOUBT_M
    points = ((points - (0, 0, mounting.height_m)) @ mounting.axes().T).astype("<f4")
    return build.make(
        "sensor_msgs/PointCloud2",
        header=header,
        height=1,
        width=len(points),
        fields=[
            build.make(
                "sensor_msgs/PointField", name=name, offset=4 * index, datatype=_FLOAT32, count=1
            )
            for index, name in enumerate("xyz")
        ],
        point_step=12,
        row_step=points.nbytes,
        data=points.ravel().view(np.uint8),
        is_dense=True,
    )


def _nearest(position: Position, range_m: tuple[float, float] | None) -> Numbers:
    share = range_m[0] / max(position.distance_m, 1e-6) if range_m else 1
    return np.array([position.ahead_m * share, position.left_m * share])


def _is_shown(verdict: Verdict, people: Sequence[Pedestrian]) -> bool:
    """Whether a cloud of these people is true to the verdict."""
    if verdict.state is State.CLEAR or verdict.reason is Reason.DOUBTFUL:
        return True
    is_seen = verdict.score and not verdict.score.unseen
    return bool(is_seen) and any(verdict.region.box.overlap(each.box) for each in people)
