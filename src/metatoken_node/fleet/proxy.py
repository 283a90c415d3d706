"""Cheap rankings of every frame by its gist: like one frame, or like those that said yes."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from metatoken_node.fleet.index import Index, Rows
from metatoken_node.types import Floats, Numbers

MOST_ANSWERS = 300
_FIRST_SHARE, _ROUNDS = 0.25, 6
_RIDGE, _SAMPLE, _APART_S = 0.1, 500, 2.5
_MOST_CANDIDATES = 5000
Ask = Callable[[Rows], Numbers]
"""The probability for each of some rows."""


def likeness(index: Index, rows: Rows, gist: Floats) -> Numbers:
    """The cosine, once what all frames share is taken away."""
    mean, scale = _usual(index, np.arange(len(index)))

    def unit(gists: Floats) -> Floats:
        apart = (gists - mean) / scale
        return np.asarray(apart / np.maximum(np.linalg.norm(apart, axis=-1, keepdims=True), 1e-6))

    return np.concatenate([unit(each) @ unit(gist) for each in index.gists(rows)]).astype(float)


def asked_sparingly(index: Index, rows: Rows, ask: Ask, most: int) -> Numbers:
    """For each of `rows` its probability, or NaN, from at most `most` frames.

    It asks of an even sample, and then in rounds of those that a regression on the answers favours.
    """
    if len(rows) <= most:
        return ask(rows)
    found, (mean, scale) = np.full(len(rows), np.nan), _usual(index, rows)
    chosen = _spread(len(rows), round(_FIRST_SHARE * most))
    for left in range(_ROUNDS, -1, -1):
        found[chosen] = ask(rows[chosen])
        is_asked = ~np.isnan(found)
        if left:
            known = (np.concatenate(list(index.gists(rows[is_asked]))) - mean) / scale
            weights = _regression(known, logit(np.clip(found[is_asked], 1e-4, 1 - 1e-4))) / scale
            hopes = np.concatenate([each @ weights for each in index.gists(rows)])
            count = (most - int(is_asked.sum())) // left
            chosen = _best_apart(index, rows, np.where(is_asked, -np.inf, hopes), count)
    return found


def _usual(index: Index, rows: Rows) -> tuple[Floats, Floats]:
    sample = np.concatenate(list(index.gists(rows[_spread(len(rows), _SAMPLE)])))
    return sample.mean(axis=0), sample.std(axis=0) + 1e-3


def _spread(count: int, most: int) -> Rows:
    return np.unique(((np.arange(most) + 0.5) * count / most).astype(np.intp))


def _regression(gists: Floats, log_odds: Numbers) -> Floats:
    """Ridge regression in its dual form, since answers are fewer than features."""
    apart = gists - gists.mean(axis=0)
    kernel = apart @ apart.T / apart.shape[1] + _RIDGE * np.eye(len(apart))
    return np.asarray(np.linalg.solve(kernel, log_odds - log_odds.mean()) @ apart, np.float32)


def _best_apart(index: Index, rows: Rows, hopes: Numbers, count: int) -> Rows:
    """Frames of one moment are put off, so that one scene cannot take a whole round."""
    order = np.argsort(-hopes, kind="stable")[: min(np.isfinite(hopes).sum(), _MOST_CANDIDATES)]
    moments = np.column_stack(
        [index.recordings[rows[order]], index.times_s[rows[order]] // _APART_S]
    )
    is_again = np.ones(len(order), bool)
    is_again[np.unique(moments, axis=0, return_index=True)[1]] = False
    return np.sort(order[np.argsort(is_again, kind="stable")][:count])
