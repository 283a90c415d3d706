"""How far away a box is: its feet weighed against its height, and against what it might show.

Feet place someone well only on a level road, and height only if they are a whole, standing adult.
Either can put them too far, which is the unsafe side, so the result leans to the nearer.
"""

from typing import NamedTuple

import numpy as np

from metatoken_node.types import Numbers

ADULT_M, CHILD_M = 1.7, 1.1
_RANGES_M = np.geomspace(0.3, 300, 400)
# Of the road against the camera, from its slope and the vehicle's pitching: one degree.
_SLOPE_ERROR = 0.0175
_KERB_M = 0.1
# A hill, a ramp or a wrong horizon can put the feet anywhere.
_OFF_THE_PLANE = 0.5
_LEGS_HIDDEN, _LYING = 0.1, 0.02
# A faint box often leaves out a head or shins. At a score of 0: its shortfall, and the spread.
_SHORT_BY, _LOOSE_BY = 0.22, 0.15
# An estimate is brought nearer until it has only this chance of being 30% too far.
_TOO_FAR, _CHANCE_OF_TOO_FAR = 1.3, 0.1


class Outline(NamedTuple):
    """A box as seen from the camera, in metres for each metre of level distance."""

    head: float
    feet: float
    """Both upwards."""
    width: float
    is_head_cut: bool
    are_feet_cut: bool


class Distance(NamedTuple):
    likeliest_m: float
    nearest_m: float
    farthest_m: float
    """The ends of the 90% interval."""


def distance(outline: Outline, score: float, camera_height_m: float) -> Distance:
    missing = (outline.head - outline.feet) * np.expm1(_SHORT_BY * (1 - score)) / 2
    whole = outline._replace(head=outline.head + missing, feet=outline.feet - missing)
    weights = _likelihood(whole, _LOOSE_BY * (1 - score), camera_height_m) + 1e-300
    steps, log_ranges = np.arange(len(weights)), np.log(_RANGES_M)
    shares = (np.cumsum(weights) - weights / 2) / weights.sum()
    # The top of a parabola through the best step and its neighbours.
    best = int(np.clip(weights.argmax(), 1, len(weights) - 2))
    before, top, after = np.log(weights[best - 1 : best + 2])
    peak = best + np.clip((after - before) / max(2 * (2 * top - before - after), 1e-9), -1, 1)
    places = [peak, *np.interp([0.05, _CHANCE_OF_TOO_FAR, 0.95], shares, steps)]
    likeliest, nearest, wary, farthest = np.exp(np.interp(places, steps, log_ranges)).tolist()
    return Distance(min(max(likeliest, nearest), _TOO_FAR * wary, farthest), nearest, farthest)


def _likelihood(outline: Outline, looseness: float, camera_height_m: float) -> Numbers:
    """At each range: of someone who stands, who is hidden from the waist down, or who lies."""
    tall_m, wide_m = _RANGES_M * (outline.head - outline.feet), _RANGES_M * outline.width
    as_a_body = _about(wide_m, 0.55, 0.3) * _about(tall_m, 0.9, 0.4)
    head_at_its_height = _at_height(outline.head, ADULT_M - camera_height_m, 0.2)
    hidden = as_a_body * (1 if outline.is_head_cut else head_at_its_height)
    if outline.are_feet_cut:
        return hidden + _OFF_THE_PLANE * _LEGS_HIDDEN * as_a_body
    stature = sum(
        share * _bell(tall_m - usual_m, np.hypot(spread_m, looseness * usual_m))
        for share, usual_m, spread_m in ((0.85, ADULT_M, 0.13), (0.15, 1.2, 0.2))
    )
    standing = as_a_body if outline.is_head_cut else stature * _about(wide_m / tall_m, 0.4, 0.22)
    lying = _about(tall_m, 0.45, 0.35) * _about(wide_m, 1.5, 0.3)
    on_the_road = _at_height(outline.feet, -camera_height_m, _KERB_M) + _OFF_THE_PLANE
    return on_the_road * (standing + _LYING * lying) + _LEGS_HIDDEN * hidden


def _at_height(slope: float, height_m: float, error_m: float) -> Numbers:
    """Of seeing at `slope` a point that is `height_m` above the camera."""
    error = np.hypot(_SLOPE_ERROR, error_m / _RANGES_M)
    return _bell(slope - height_m / _RANGES_M, error)


def _about(value: Numbers, usual: float, spread: float) -> Numbers:
    return _bell(np.log(value / usual), spread)


def _bell(miss: Numbers, spread: Numbers | float) -> Numbers:
    return np.asarray(np.exp(-0.5 * (miss / spread) ** 2) / (spread * np.sqrt(2 * np.pi)))
