"""The rules of a verdict, over random observations with boxes."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import DOUBT, NO, STRONG, WEAK, observation

from metatoken_node import Reason, State
from metatoken_node.config import FilterConfig
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.messages import bag_types, reading
from metatoken_node.messages.building import Builder
from metatoken_node.messages.cloud import cloud_message
from metatoken_node.types import Box, Mounting, Pedestrian, Position, RoadObject, Score

BUILD = Builder(bag_types.make)
HEADER, MOUNTING = BUILD.header(0, ""), Mounting(0.0, 1.5, False)
FAR_LEFT = Box(100, 200, 120, 250)
UNSEEN = Reason.BLIND, Reason.FAULT, Reason.REFUSED, Reason.STALE


def person(box, score):
    return Pedestrian(box, score, None, Position(10.0, 2.0), (8.0, 12.0))


def seen(*scores, people=(), **more):
    return replace(observation(*scores), people=tuple(people), mounting=MOUNTING, **more)


def judged(one):
    return Filtering(FilterConfig()).update(one, 0)


def random_observation(random, last):
    if last and random.random() < 0.1:
        return last
    scores = []
    for _ in range(4):
        p = float(random.choice([NO, NO, NO, DOUBT, WEAK, STRONG]))
        reason = UNSEEN[random.integers(4)]
        scores.append(
            [Score(p, "no"), Score(p, None, (), reason), reason][random.choice([0] * 8 + [1, 2])]
        )
    people = []
    for score in sorted(random.choice([0.03, 0.2, 0.6, 0.99], random.integers(3)).tolist())[::-1]:
        left, top, height = random.uniform((0, 0, 10), (600, 400, 200)).tolist()
        people.append(person(Box(left, top, left + height / 3, top + height), score))
    box_source = str(random.choice(["boxes", "vlm"]))
    return replace(seen(people=people, box_source=box_source), scores=tuple(scores))


@pytest.fixture(scope="module")
def runs():
    random, filtering, found, last = np.random.default_rng(7), Filtering(FilterConfig()), [], None
    for index in range(1500):
        last = random_observation(random, last)
        judge = filtering.overrule if random.random() < 0.03 else filtering.update
        found.append((last, judge(last, index * 3 * 10**8)))
    return found


def test_clear_takes_a_low_score_from_every_source_and_a_camera_that_sees(runs):
    for one, result in runs:
        for score, verdict in zip(one.scores, result.verdicts, strict=True):
            assert verdict.state is not State.CLEAR or score == Score(NO, "no")


def test_strong_evidence_from_either_source_does_not_wait(runs):
    for one, result in runs:
        for score, verdict in zip(one.scores, result.verdicts, strict=True):
            if getattr(score, "p_pedestrian", 0) == STRONG and verdict.reason is not Reason.STALE:
                assert verdict.state is State.PEDESTRIAN


def test_a_sure_box_is_always_published_and_no_region_that_it_touches_is_clear(runs):
    for one, result in runs:
        for sure in (each.box for each in one.people if each.score == 0.99):
            assert sure in [each.box for each in result.pedestrians]
            touched = (each for each in result.verdicts if each.region.box.overlap(sure))
            assert State.CLEAR not in [each.state for each in touched]


def test_detections_and_the_cloud_are_empty_only_when_every_region_is_clear(runs):
    empty = 0
    for _, result in runs:
        cloud = cloud_message(BUILD, HEADER, result, MOUNTING)
        if not BUILD.detections(HEADER, result, MOUNTING).detections or (cloud and not cloud.width):
            assert {each.state for each in result.verdicts} == {State.CLEAR}
            empty += 1
    assert empty > 5


def test_an_observation_survives_being_a_message(runs):
    types = bag_types.ros2_types()
    for one, _ in runs[:100]:
        one = replace(one, objects=(RoadObject("car", FAR_LEFT, 0.5),), faults=("vlm: gone",))
        data = types.serialize_cdr(BUILD.observation(HEADER, one, 0), bag_types.OBSERVATION)
        read = reading.read_observation(bag_types.decode_observation(bytes(data)))
        assert replace(read, fingerprint=None) == replace(one, fingerprint=None)


def test_a_sure_box_in_a_region_scored_as_empty_is_published():
    result = judged(seen(NO, people=[person(FAR_LEFT, 0.99)]))
    assert [each.box for each in result.pedestrians] == [FAR_LEFT]
    assert (result.verdicts[0].state, result.verdicts[0].changed_by) == (State.UNKNOWN, "box")


def test_an_unconfirmed_region_with_no_box_gives_no_cloud_rather_than_an_empty_one():
    result = judged(seen(0.85))
    assert result.verdicts[0].reason is Reason.UNCONFIRMED
    assert cloud_message(BUILD, HEADER, result, MOUNTING) is None


def test_a_doubtful_region_does_not_take_a_pedestrian_out_of_the_cloud_who_is_at_their_nearest():
    result = judged(seen(STRONG, DOUBT, people=[person(FAR_LEFT, 0.99)]))
    cloud = cloud_message(BUILD, HEADER, result, MOUNTING)
    right, _, ahead = cloud.data.view("<f4").reshape(-1, 3).mean(axis=0)
    assert np.hypot(right, ahead) == pytest.approx(8, abs=0.01)


def test_a_detection_has_its_position_and_its_uncertainty_along_the_line_of_sight():
    result = judged(seen(STRONG, people=[person(FAR_LEFT, 0.99)]))
    placed = BUILD.detections(HEADER, result, MOUNTING).detections[0].results[0].pose
    point, spread = placed.pose.position, np.sqrt(np.diag(placed.covariance.reshape(6, 6)))
    assert (point.x, point.y, point.z) == pytest.approx((-2, 1.5, 10))
    assert spread[:3] == pytest.approx([0.35, 0.25, 1.22], abs=0.01)


@pytest.mark.parametrize(
    ("category", "people", "state"),
    [
        ("occupant", [], State.UNKNOWN),
        ("aloft", [], State.UNKNOWN),
        ("rider", [], State.PEDESTRIAN),
        ("occupant", [person(Box(200, 200, 220, 250), 0.6)], State.PEDESTRIAN),
    ],
)
def test_a_yes_is_held_back_if_its_only_person_could_not_be_on_the_road(category, people, state):
    one = seen(STRONG, people=people, objects=(RoadObject(category, FAR_LEFT, 0.9),))
    assert judged(one).verdicts[0].state is state
