"""How well one id stays with one person."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from metatoken_node.camera.labels import SMALLEST_HEIGHT, Label
from metatoken_node.camera.overlap import covered, iou
from metatoken_node.config import FilterConfig
from metatoken_node.evaluation.figures import Indices, Row, Table, estimates, share
from metatoken_node.evaluation.regions import at_both_rates
from metatoken_node.evaluation.runs import Run
from metatoken_node.types import Boxes, Numbers, Pedestrian

_HEIGHTS = 0.1, SMALLEST_HEIGHT
_FOLLOWED_IOU, _FOUND_IOU = 0.3, 0.5
_Frame = tuple[list[Label], list[Pedestrian], Numbers]
"""Those to follow, our tracks, and the IoU of each pair."""


def track_table(runs: Sequence[Run], config: FilterConfig) -> Table:
    table = Table("tracks", "Tracks, on drives of 5 Hz or more whose labels have ids.")
    for rate, chosen in at_both_rates(runs).items():
        for height in _HEIGHTS:
            followed = [(run.drive, list(_frames(run, config, height))) for run in chosen]
            followed = [each for each in followed if any(labels for labels, *_ in each[1])]
            counts = np.array([(*_switches(each), *_identified(each)) for _, each in followed])
            if followed and counts[:, 1].any():
                drives = np.array([drive for drive, _ in followed])
                table.rows[f"{rate}, from {height:.0%} of the height"] = _row(drives, counts)
    return table


def _row(drives: np.ndarray, counts: Numbers) -> Row:
    def measure(rows: Indices) -> dict[str, float]:
        switches, sightings, identified, boxes = counts[rows].sum(axis=0)
        return {"id_switches": share(switches, sightings), "idf1": share(2 * identified, boxes)}

    return {"sightings_after_the_first": int(counts[:, 1].sum()), **estimates(drives, measure)}


def _frames(run: Run, config: FilterConfig, least_height: float) -> Iterator[_Frame]:
    """A box that fits none of them is left out if it is too small, or on someone not scored."""
    for seen, result in zip(run.frames, run.filtered(config), strict=True):
        if seen.labels is None:
            continue
        least_px = least_height * seen.observation.size[1]
        labels = [
            each
            for each in seen.labels
            if each.is_pedestrian and each.track_id and each.box.height >= least_px
        ]
        ours = [each for each in result.pedestrians if each.track_id]
        boxes, ignored = _boxes(ours), _boxes([each for each in seen.labels if each not in labels])
        fit = iou(_boxes(labels)[:, None], boxes)
        is_excused = (covered(boxes[:, None], ignored) >= _FOUND_IOU).any(axis=1)
        is_excused |= boxes[:, 3] - boxes[:, 1] < least_px
        kept = np.flatnonzero((fit >= _FOLLOWED_IOU).any(axis=0) | ~is_excused)
        yield labels, [ours[index] for index in kept], fit[:, kept]


def _switches(frames: Sequence[_Frame]) -> tuple[int, int]:
    """How often our id for someone changed, and how often they were matched after the first."""
    last: dict[str | None, int | None] = {}
    changes = []
    for labels, ours, fit in frames:
        # As in CLEAR MOT, a match from before stands for as long as it fits.
        stands = [[last.get(each.track_id) == own.track_id for own in ours] for each in labels]
        worth = (fit + np.reshape(stands, fit.shape)) * (fit >= _FOLLOWED_IOU)
        for row, column in zip(*linear_sum_assignment(worth, maximize=True), strict=True):
            if worth[row, column]:
                person, number = labels[row].track_id, ours[column].track_id
                changes += [last[person] != number] if person in last else []
                last[person] = number
    return sum(changes), len(changes)


def _identified(frames: Sequence[_Frame]) -> tuple[int, int]:
    """For IDF1 (Ristani et al., 2016): matches when each person has one id, and all the boxes."""
    together = Counter(
        (labels[row].track_id, ours[column].track_id)
        for labels, ours, fit in frames
        for row, column in np.argwhere(fit >= _FOUND_IOU)
    )
    people, numbers = ({pair[side] for pair in together} for side in (0, 1))
    counts = np.reshape(
        [together[person, number] for person in people for number in numbers],
        (len(people), len(numbers)),
    )
    matches = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return int(matches), sum(len(labels) + len(ours) for labels, ours, _ in frames)


def _boxes(people: Sequence[Label | Pedestrian]) -> Boxes:
    return np.reshape([each.box for each in people], (-1, 4))
