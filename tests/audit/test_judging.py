from dataclasses import replace

import numpy as np
import pytest
from scenes import NO, NOBODY, STRONG, WALKER, seeing

from metatoken_node.audit.alignment import Alignment, Claims
from metatoken_node.audit.events import Events
from metatoken_node.audit.judging import Judge
from metatoken_node.config import CameraConfig, FilterConfig
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.messages.primary import primary_boxes
from metatoken_node.types import Box, Disagreement, Pedestrian, Reason, RoadObject, Score

SIZE = 640, 480


def disputed(seen, *theirs):
    result = Filtering(FilterConfig()).update(seen, 0)
    claims = Claims(np.reshape(theirs, (-1, 4)).astype(float), np.ones(len(theirs)))
    compared = Judge(FilterConfig()).compare(seen, result, claims)
    return [(each.kind, each.box) for each in compared.disagreements]


def test_a_sure_pedestrian_without_a_box_is_missed_and_a_box_on_nobody_is_a_ghost():
    assert disputed(seeing(WALKER), NOBODY) == [("missed", WALKER), ("ghost", NOBODY)]
    assert disputed(seeing(WALKER), WALKER.grown(8)) == []


def test_one_box_stands_for_one_person():
    beside = Box(120, 200, 160, 320)
    assert disputed(seeing(WALKER, beside), WALKER) == [("missed", beside)]


def test_a_box_around_a_group_stands_for_all_in_it():
    assert disputed(seeing(WALKER, Box(140, 200, 180, 320)), Box(100, 200, 180, 320)) == []


def test_someone_whom_we_doubt_is_neither_missed_nor_a_ghost():
    seen = seeing(Pedestrian(WALKER, 0.15))
    assert disputed(seen) == disputed(seen, WALKER) == []


def test_a_rider_is_not_owed_and_a_driver_is_no_ghost():
    others = RoadObject("rider", WALKER, 0.9), RoadObject("occupant", NOBODY, 0.9)
    assert disputed(seeing(WALKER, objects=others), NOBODY) == []


def test_the_very_small_and_the_unwatched_are_not_judged():
    small, sky = Box(100, 230, 106, 250), Box(500, 0, 530, 90)
    assert disputed(seeing(small), Box(500, 230, 506, 250), sky) == []


def test_where_our_own_boxes_are_weak_nothing_is_a_ghost():
    small, sliver = Box(200, 230, 210, 259), Box(630, 200, 640, 300)
    assert disputed(seeing(WALKER), WALKER, small, sliver) == []
    assert disputed(seeing(scores=(NO,)), small) == [("ghost", small)]


@pytest.mark.parametrize("reason", [Reason.BLIND, Reason.STALE, Reason.FAULT, Reason.REFUSED])
def test_nothing_is_a_ghost_where_we_cannot_see(reason):
    assert disputed(seeing(scores=(NO, reason)), NOBODY) == []
    seen = seeing(scores=(NO,))
    partly = (seen.scores[0], Score(NO, None, unseen=reason), *seen.scores[2:])
    assert disputed(replace(seen, scores=partly), NOBODY) == []


def test_nothing_is_a_ghost_behind_a_spot():
    assert disputed(seeing(scores=(NO,), unseen=(Box(520, 280, 560, 300),)), NOBODY) == []


def test_the_language_model_alone_calls_a_ghost_only_in_a_clear_region():
    for score, expected in ((NO, [("ghost", NOBODY)]), (STRONG, [])):
        assert disputed(replace(seeing(scores=(NO, score)), box_source="vlm"), NOBODY) == expected


def aligned(rows, frames=5, **camera):
    alignment = Alignment(CameraConfig(**camera))
    for _ in range(frames):
        alignment.note([Pedestrian(WALKER, 0.9)], primary_boxes(rows), SIZE)
    return alignment, alignment.claims(primary_boxes(rows), SIZE).people.tolist()


@pytest.mark.parametrize(
    ("person", "other"),
    [("Person", "car"), (" PEDESTRIAN", "1"), ("0", "1"), ("1", "0"), ("1", "3"), ("2", "1")],
)
def test_usual_names_and_any_number_are_found_unset(person, other):
    alignment, people = aligned([(other, NOBODY, 0.9), (person, WALKER, 0.8)])
    assert (people, alignment.problem()) == ([list(WALKER)], None)


def test_an_unusual_name_is_listed_until_it_is_set():
    rows = [("Fussgaenger", WALKER, 0.8)]
    assert "no person class, only 'fussgaenger'" in aligned(rows)[0].problem()
    assert aligned(rows, primary_classes="FUSSGAENGER")[1] == [list(WALKER)]


def test_the_threshold_leaves_out_faint_boxes_but_not_unscored_ones():
    rows = [("person", WALKER, 0), ("person", NOBODY, 0.1)]
    assert aligned(rows)[1] == [list(WALKER)]
    assert len(aligned(rows, primary_threshold=0.05)[1]) == 2


@pytest.mark.parametrize("size", [(320, 240), (1280, 960), (416, 416)])
def test_another_scale_is_named_and_can_be_set(size):
    rows = [("person", WALKER * np.tile(np.divide(size, SIZE), 2), 0.9)]
    assert "another scale, of about {}x{};".format(*size) in aligned(rows)[0].problem()
    alignment, [box] = aligned(rows, primary_size="{}X{}".format(*size))
    assert (box, alignment.problem()) == (pytest.approx(WALKER), None)


def test_fractions_of_the_image_need_no_setting():
    assert aligned([("person", np.divide(WALKER, SIZE * 2), 0.9)])[1] == [pytest.approx(WALKER)]


def test_events_join_along_a_track_and_rank_by_how_sure_near_and_long():
    events, far = Events(), Box(0, 0, 10, 30)
    plain = Disagreement("missed", WALKER, 0.9, 1)
    others = [plain._replace(track_id=2), plain._replace(track_id=3, box=far)]
    for found in (plain._replace(track_id=4, box=far, score=0.6), *others):
        events.add(found, 0, 0, 480)
    for second in (0, 1, 2, 9):
        events.add(plain, second, second * 10**9, 480)
    found = [(each.best.track_id, each.frames) for each in events.ranked()]
    assert found == [(1, 3), (2, 1), (1, 1), (3, 1), (4, 1)]
