"""The error of distances, where the labels have them."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from metatoken_node.camera.overlap import iou
from metatoken_node.config import FilterConfig
from metatoken_node.evaluation.figures import Table
from metatoken_node.evaluation.runs import Run

_MATCH_IOU = 0.5


def distance_table(runs: Sequence[Run], config: FilterConfig) -> Table:
    table = Table("distances", "Distances of boxes that match a pedestrian, against the labels'.")
    if matches := [each for run in runs for each in _matches(run, config)]:
        true_m, likeliest_m, nearest_m, farthest_m = np.array(matches).T
        errors = likeliest_m / true_m - 1
        table.rows["detector"] = {
            "matches": len(errors),
            "median_error_share": float(np.median(np.abs(errors))),
            "most_too_far_share": max(float(errors.max()), 0.0),
            "most_too_near_share": max(float(-errors.min()), 0.0),
            "nearer_than_range": int(np.sum(true_m < nearest_m)),
            "farther_than_range": int(np.sum(true_m > farthest_m)),
        }
    return table


def _matches(run: Run, config: FilterConfig) -> Iterator[tuple[float, float, float, float]]:
    for seen, result in zip(run.frames, run.filtered(config), strict=True):
        labels = [each for each in seen.labels or () if each.is_pedestrian]
        fit = iou(
            np.reshape([each.box for each in labels], (-1, 1, 4)),
            np.reshape([each.box for each in result.pedestrians], (-1, 4)),
        )
        for row, column in zip(*linear_sum_assignment(fit, maximize=True), strict=True):
            true_m, ours = labels[row].distance_m, result.pedestrians[column]
            if fit[row, column] >= _MATCH_IOU and true_m and ours.position and ours.range_m:
                yield true_m, ours.position.distance_m, *ours.range_m
