import numpy as np
import pytest
from scenes import LEVEL, noisy

from metatoken_node.camera.dirt import Dirt
from metatoken_node.camera.visibility import Grid, is_blank, reach_into
from metatoken_node.types import Box, Region

GRID = Grid(LEVEL.crop(640, 480))


def blinded(*cells):
    logits = np.full(GRID.shape, -5, np.float32)
    logits[cells] = 5
    places, means = GRID.places(logits)
    found = places[means > 4]
    return [each.name for each in GRID.crop.quadrants if reach_into(each, found).any()]


def test_a_speck_that_could_hide_someone_far_away_hides_nobody_near():
    assert blinded(slice(2, 4), 5) == ["far_left"]
    assert blinded(slice(13, 15), 5) == []
    assert blinded(slice(11, 15), slice(25, 27)) == ["close_right"]


def test_a_spoilt_line_hides_nobody():
    assert blinded(3, slice(None)) == []


def test_a_region_smaller_than_a_person_is_blind_behind_one_hiding_place():
    assert reach_into(
        Region("", "far", Box(10, 10, 14, 14)), np.array([[0, 0, 40, 80]])
    ).tolist() == [True]


def test_an_outline_joins_overlapping_places_row_by_row():
    ys, xs = GRID.edges
    places = np.array([[xs[2], ys[0], xs[4], ys[2]], [xs[3], ys[1], xs[32], ys[2]]])
    assert GRID.outline(places) == (Box(40, 168, 80, 188), Box(40, 188, 640, 207))
    assert GRID.outline(places[:0]) == ()


@pytest.mark.parametrize("level", [0, 128, 255])
def test_one_level_is_blank_and_a_street_is_not(street, level):
    assert is_blank(np.full_like(street, level))
    assert is_blank(noisy(street * 0.05, 1))
    assert not is_blank(street)


@pytest.mark.parametrize("rate_hz", [1, 30])
def test_only_a_part_that_stays_unseen_is_dirt(rate_hz):
    staying, flickering, shares = Dirt(), Dirt(), []
    for index in range(12 * rate_hz):
        stamp_ns = 10**9 * index // rate_hz
        staying.update([Box(0, 0, 320, 240)], (640, 480), stamp_ns)
        flickering.update([Box(0, 0, 320, 240)] * (index % 2), (640, 480), stamp_ns)
        shares.append(staying.share)
    assert (shares[7 * rate_hz], shares[-1], flickering.share) == (0, 0.25, 0)
