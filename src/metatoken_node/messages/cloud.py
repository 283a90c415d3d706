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
_FLOAT32 = 7


def cloud_message(
    build: Builder, header: Any, result: FrameResult, mounting: Mounting | None
) -> Any:
    """In the camera's optical frame, with each person at the nearest that they may be.

    The monitor takes an empty cloud for a free road. So there is none unless every region is seen,
    everyone in them is placed, and the cloud is empty only where all is clear.
    """
    people = (*result.pedestrians, *result.doubted)
    places = [_nearest(each.position, each.range_m) for each in people if each.position]
    if not mounting or len(places) < len(people):
        return None
    if not all(_is_shown(each, people) for each in result.verdicts):
        return None
    feet = np.reshape([(*each, -mounting.height_m) for each in places], (-1, 1, 3))
    points = ((feet + _BODY_M).reshape(-1, 3) @ mounting.axes().T).astype("<f4")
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
    if verdict.state is State.CLEAR:
        return True
    if verdict.reason is Reason.DOUBTFUL:  # Withholding the cloud would hide everyone else.
        return bool(people)
    is_seen = verdict.score and not verdict.score.unseen
    return bool(is_seen) and any(verdict.region.box.overlap(each.box) for each in people)
