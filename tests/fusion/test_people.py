import numpy as np
import pytest
from scenes import LEVEL

from metatoken_node.fusion.people import Candidates
from metatoken_node.sources.evidence import Objects
from metatoken_node.types import Box

CROP = LEVEL.crop(1000, 1000)
CAR, BONNET = (300, 500, 700, 800), (0, 400, 1000, 1000)


def candidates(*found):
    """Each is a class, its box and its chance."""
    names, boxes, chances = zip(*found, strict=True)
    by_class = {each: np.where(np.array(names) == each, chances, 0) for each in {"person", *names}}
    return Candidates.of(Objects(Box(0, 250, 1000, 1000), np.array(boxes, float), by_class), CROP)


@pytest.mark.parametrize(
    ("person", "vehicle", "is_doubted"),
    [
        ((400, 530, 470, 590), CAR, True),
        ((640, 500, 680, 600), CAR, False),
        ((400, 560, 490, 820), CAR, False),
        ((400, 600, 520, 680), BONNET, False),
        ((100, 100, 180, 300), CAR, True),
        ((100, 380, 120, 440), CAR, False),
    ],
    ids=["driver", "behind its bonnet", "before it", "lying ahead of us", "poster", "up a hill"],
)
def test_only_someone_who_could_not_be_on_the_road_is_doubted(person, vehicle, is_doubted):
    [logit] = candidates(("person", person, 0.99), ("car", vehicle, 0.99)).logits
    assert logit == pytest.approx(-2.95 if is_doubted else 4.6, abs=0.01)


def test_a_rider_is_told_from_a_walker_and_is_still_reported():
    found = candidates(
        ("person", (100, 500, 150, 620), 0.99),
        ("bicycle", (90, 570, 160, 660), 0.9),
        ("person", (300, 500, 350, 660), 0.98),
    )
    assert found.is_riding.tolist() == [True, False]
    assert found.logits.min() > 3


def test_queries_on_one_person_make_one_box_and_neighbours_keep_theirs():
    found = candidates(
        ("person", (102, 500, 152, 620), 0.3),
        ("person", (100, 500, 150, 620), 0.9),
        ("person", (130, 500, 180, 620), 0.8),
    )
    assert found.chances.tolist() == [0.9, 0.8]
    assert found.boxes[0] == pytest.approx((100.2, 500, 150.2, 620))


def test_an_outline_is_a_little_wider_than_the_detectors_box():
    [outline] = candidates(("person", (100, 500, 150, 620), 0.9)).outlines
    assert outline == pytest.approx([96, 497, 154, 623])


def test_an_empty_frame_has_finite_features():
    features = candidates(("car", CAR, 0.9)).features(CROP.quadrants[0], 1000)
    assert set(features.values()) == {-6, 0}
