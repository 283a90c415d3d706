from dataclasses import replace

import numpy as np
import pytest
from scenes import DOUBT, NO, STRONG, WEAK, observation

from metatoken_node import Reason, State
from metatoken_node.config import FilterConfig
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.fusion.reach import can_reach
from metatoken_node.types import Box, Motion, Pedestrian, Position

PARKED = Motion(0, 0)


def person(x, score=0.8, height=50, bottom=260, position=None):
    return Pedestrian(Box(x, bottom - height, x + height / 3, bottom), score, None, position)


def results(frames, step_s=0.1, score=STRONG, motion=None, **settings):
    filtering = Filtering(FilterConfig(**settings))
    return [
        filtering.update(
            replace(observation(score), people=tuple(people), motion=motion),
            round(index * step_s * 1e9),
        )
        for index, people in enumerate(frames)
    ]


def ids(frames, **options):
    return [[each.track_id for each in result.pedestrians] for result in results(frames, **options)]


def test_ids_stay_with_two_people_who_pass_each_other():
    assert (
        ids([[person(100 + 8 * step), person(204 - 8 * step)] for step in range(13)])
        == [[1, 2]] * 13
    )


def test_an_id_outlives_a_missed_frame_and_is_not_handed_to_a_stranger():
    assert ids([[person(100)], [], [person(104)], [person(280)]]) == [[1], [None], [1], [2]]


def test_a_doubtful_box_does_not_take_a_sure_ones_track():
    assert ids([[person(100)], [person(108), person(101, 0.15)]]) == [[1], [1, 2]]


def test_no_track_survives_a_jump_back_in_time():
    assert ids([[person(100)]] * 2, step_s=-0.1) == [[1], [2]]


@pytest.mark.parametrize(
    ("after", "seconds", "motion", "expected"),
    [
        ((10, 0.9), 0.1, PARKED, True),
        ((10, 3), 0.1, PARKED, False),
        ((10, 3), 1, PARKED, True),
        ((9.5, 3), 0.1, Motion(0, 3), True),
        ((2, 0), 0.5, PARKED, False),
        ((2, 0), 0.5, Motion(14, 0), True),
    ],
)
def test_reach_allows_for_the_interval_and_the_vehicles_motion(after, seconds, motion, expected):
    assert can_reach(np.array([10, 0]), np.array(after), seconds, motion) == expected


@pytest.mark.parametrize(
    ("options", "state"),
    [
        ({"motion": PARKED}, State.UNKNOWN),
        ({"top_speed_mps": 1}, State.UNKNOWN),
        ({}, State.PEDESTRIAN),
        ({"motion": PARKED, "step_s": 2.5}, State.PEDESTRIAN),
        ({"motion": PARKED, "score": STRONG}, State.PEDESTRIAN),
    ],
)
def test_a_weak_yes_is_confirmed_only_by_someone_who_could_have_got_there(options, state):
    frames = [[person(100, position=Position(ahead_m, 0))] for ahead_m in (14, 5)]
    assert results(frames, **{"step_s": 0.5, "score": WEAK} | options)[1].verdicts[0].state is state


@pytest.mark.parametrize("score", [STRONG, DOUBT])
def test_the_region_just_under_a_near_pedestrians_box_is_not_clear(score):
    [result] = results([[person(100, height=120, bottom=290)]], score=score)
    assert [(each.reason, each.changed_by) for each in result.verdicts[2:]] == [
        (Reason.DOUBTFUL, "box"),
        (None, None),
    ]


def test_a_box_that_stops_at_the_waist_still_keeps_the_feet_from_being_clear():
    [result] = results([[Pedestrian(Box(100, 200, 140, 250), 0.9)]], score=STRONG)
    assert [each.changed_by for each in result.verdicts[2:]] == ["box", None]


def test_every_pedestrian_region_has_a_detection_and_no_box_touches_a_clear_one():
    random, filtering = np.random.default_rng(3), Filtering(FilterConfig())
    for index in range(300):
        people = [
            person(*random.uniform((0, 0.05, 20, 200), (600, 1, 200, 480)))
            for _ in range(random.integers(4))
        ]
        seen = replace(
            observation(*random.choice([NO, DOUBT, WEAK, STRONG], 4)), people=tuple(people)
        )
        result = filtering.update(seen, index * 10**8)
        for verdict in result.verdicts:
            is_touched = any(verdict.region.box.overlap(each.box) for each in result.pedestrians)
            assert verdict.state is State.UNKNOWN or is_touched == (
                verdict.state is State.PEDESTRIAN
            )


@pytest.mark.parametrize(("gone_s", "state"), [(0.4, State.UNKNOWN), (0.5, State.CLEAR)])
def test_a_near_pedestrian_who_fades_keeps_their_region_from_being_clear_for_a_moment(
    gone_s, state
):
    filtering = Filtering(FilterConfig())
    near = replace(observation(STRONG), people=(person(100, height=90),), box_source="boxes")
    filtering.update(near, 0)
    result = filtering.update(replace(observation(NO), box_source="boxes"), round(gone_s * 1e9))
    assert [each.state for each in result.verdicts[:2]] == [state, State.CLEAR]


def boxed(people, score=STRONG, **fields):
    return replace(observation(score), people=tuple(people), box_source="boxes", **fields)


def test_a_track_carries_someone_behind_a_pole_and_into_the_next_region():
    filtering, found = Filtering(FilterConfig(thv2=False)), []
    for step in range(16):
        is_hidden = 8 <= step < 15
        seen = boxed([], NO) if is_hidden else boxed([person(250 + 6 * step, 0.95)])
        found.append(filtering.update(seen, step * 10**8))
    assert [each.state for each in found[8].verdicts[:2]] == [State.UNKNOWN, State.CLEAR]
    assert [each.state for each in found[14].verdicts[:2]] == [State.CLEAR, State.UNKNOWN]
    assert found[15].pedestrians[0].track_id == found[7].pedestrians[0].track_id == 1


def test_someone_who_has_gone_for_a_second_is_let_go():
    filtering = Filtering(FilterConfig(thv2=False))
    for step in range(5):
        filtering.update(boxed([person(100, 0.95)]), step * 10**8)
    assert filtering.update(boxed([], NO), 14 * 10**8).verdicts[0].state is State.CLEAR


def approach(ahead_mps, left_mps, step_s, motion=None, noise=0.0):
    """What is reported of someone who starts 30 m ahead, over two seconds."""
    random, filtering, found = np.random.default_rng(1), Filtering(FilterConfig()), []
    for seconds in np.arange(0, 2.001, step_s):
        place = np.array([30 + ahead_mps * seconds, left_mps * seconds])
        height = 640 * 1.7 / place[0]
        position = Position(*place * (1 + noise * random.normal()))
        one = person(310 - 640 * place[1] / place[0], 0.95, height, 240 + height * 0.8, position)
        found += filtering.update(boxed([one], motion=motion), round(seconds * 1e9)).pedestrians[:1]
    return found


@pytest.mark.parametrize("step_s", [1 / 30, 0.1, 0.5])
def test_someone_who_is_closing_has_a_velocity_and_a_time_to_contact(step_s):
    first, *_, last = approach(-8, 1, step_s, noise=0.03)
    assert (first.velocity_mps, first.time_to_contact_s) == (None, None)
    assert last.velocity_mps == pytest.approx((-8, 1), abs=0.8)
    assert last.time_to_contact_s == pytest.approx(14.14 / 7.78, rel=0.15)


@pytest.mark.parametrize("ahead_mps", [0, 2])
def test_jitter_gives_no_time_to_contact_to_someone_who_is_not_closing(ahead_mps):
    assert not any(each.time_to_contact_s for each in approach(ahead_mps, 0, 0.1, noise=0.03))


def test_with_odometry_the_first_sighting_has_the_time_to_contact_of_someone_who_stands():
    assert approach(-10, 0, 1, Motion(10, 0))[0].time_to_contact_s == pytest.approx(3)
