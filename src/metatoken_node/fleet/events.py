"""Frames' scores as events, so that a run of alike frames is one hit."""

from typing import NamedTuple

import numpy as np

from metatoken_node.fleet.index import Index
from metatoken_node.fleet.sampling import LONGEST_STEP_S
from metatoken_node.types import Numbers

_SHARE_OF_BEST = 0.7
_REACH_S, _LULL_S = 30, 3


class Hit(NamedTuple):
    """Rows of the index."""

    best: int
    first: int
    last: int
    score: float


def best_events(index: Index, scores: Numbers, most: int) -> list[Hit]:
    """A score is NaN where it is not known, which does not end an event. One of 0 makes no hit."""
    rows = np.flatnonzero(~np.isnan(scores))
    own, recordings, times_s = scores[rows], index.recordings[rows], index.times_s[rows]
    is_free, hits = np.ones(len(rows), bool), list[Hit]()

    def end_of(best: int, step: int) -> int:
        """The furthest frame that is nearly as good. Any lull after it is used up too."""
        end = at = best
        while (
            0 <= (at := at + step) < len(rows)
            and is_free[at]
            and recordings[at] == recordings[best]
        ):
            is_good = own[at] >= _SHARE_OF_BEST * own[best]
            patience_s = 1.1 * LONGEST_STEP_S if is_good and at - step == end else _LULL_S
            if abs(times_s[at] - times_s[end]) > patience_s:
                break
            is_free[at] = False
            if is_good and abs(times_s[at] - times_s[best]) <= _REACH_S:
                end = at
        return end

    for best in np.argsort(-own, kind="stable")[: np.count_nonzero(own > 0)]:
        if len(hits) == most:
            break
        if is_free[best]:
            first, last, is_free[best] = end_of(best, -1), end_of(best, 1), False
            hits.append(Hit(int(rows[best]), int(rows[first]), int(rows[last]), float(own[best])))
    return hits
