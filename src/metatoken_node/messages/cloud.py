"""Pedestrians as the points of an obstacle, for Nav2's collision monitor."""

from itertools import product
from typing import Any

import numpy as np

from metatoken_node.messages.building import Builder
from metatoken_node.types import FrameResult, Mounting

# By default the monitor keeps points 0.05 to 0.5 m high, and wants four of them.
_BODY_M = np.array(
    [(0, left, up) for left, up in product((-0.25, 0, 0.25), (0.15, 0.3, 0.45, 0.9, 1.5))]
)
_FLOAT32 = 7


def cloud_message(
    build: Builder, header: Any, result: FrameResult, mounting: Mounting | None
) -> Any:
    """In the camera's optical frame.

    None unless every region is seen and everyone in them placed: the monitor takes an empty cloud
    for a free road.
    """
    positions = [each.position for each in (*result.pedestrians, *result.doubted)]
    if not (mounting and all(positions) and all(each.score for each in result.verdicts)):
        return None
    feet = np.reshape([(*each, -mounting.height_m) for each in positions if each], (-1, 1, 3))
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
