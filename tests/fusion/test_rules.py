"""The rules of a verdict, over random observations with boxes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from ruamel.yaml import YAML
from scenes import DOUBT, NO, ROOT, STRONG, WEAK, observation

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


@pytest.mark.parametrize("release", ["humble", "jazzy"])
@pytest.mark.parametrize(
    ("score", "actions"),
    [
        (NO, []),
        (DOUBT, ["slow"]),
        *((each, ["stop", "slow"]) for each in (0.85, STRONG, Reason.BLIND, Reason.STALE)),
    ],
)
def test_the_shipped_zones_stop_for_all_that_is_unseen_or_cannot_be_placed(release, score, actions):
    file = ROOT / "launch" / f"collision_monitor_{release}.yaml"
    monitor = YAML(typ="safe").load(file)["collision_monitor"]["ros__parameters"]
    cloud = cloud_message(BUILD, HEADER, judged(seen(score)), MOUNTING)
    ahead, left, up = (cloud.data.view("<f4").reshape(-1, 3) @ MOUNTING.axes()).T
    source, height = monitor["pedestrians"], up + MOUNTING.height_m
    is_kept = (source["min_height"] <= height) & (height <= source["max_height"])

    def is_triggered(zone):
        length, half_width = np.ravel(json.loads(str(zone["points"])))[:2]
        inside = is_kept & (ahead > 0) & (ahead < length) & (abs(left) < half_width)
        return inside.sum() >= (
            zone["min_points"] if release == "jazzy" else zone["max_points"] + 1
        )

    assert [name for name in monitor["polygons"] if is_triggered(monitor[name])] == actions
    assert monitor["source_timeout"] > FilterConfig().deadline_s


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
