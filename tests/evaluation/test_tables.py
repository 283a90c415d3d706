from dataclasses import replace

import numpy as np
import pytest
from scenes import DOUBT, NO, STRONG, observation
from sklearn.metrics import roc_auc_score

from metatoken_node.camera.labels import Label
from metatoken_node.config import FilterConfig
from metatoken_node.evaluation import people, regions
from metatoken_node.evaluation.distances import distance_table
from metatoken_node.evaluation.figures import Outcomes
from metatoken_node.evaluation.methods import ScoredRegions
from metatoken_node.evaluation.paper import paper_tables, strategies
from metatoken_node.evaluation.runs import Run, Seen
from metatoken_node.evaluation.sources import source_table
from metatoken_node.evaluation.tracks import track_table
from metatoken_node.types import Box, Pedestrian, Position

WALKER = Label(Box(100, 200, 130, 280), True, track_id="a")
PLAIN = FilterConfig(thv2=False, plausibility=False)


def values(row):
    return {name: getattr(value, "value", value) for name, value in row.items()}


def run_of(scores, labels, boxes=None, answers=None):
    """At 10 Hz. `scores` and `answers` are those of the far left region."""
    frames = []
    for index, score in enumerate(scores):
        found = tuple(Pedestrian(*each) for each in boxes[index]) if boxes else ()
        seen = replace(observation(score), people=found)
        said = [(seen.regions[0], np.eye(3)[answers[index]])] if answers else ()
        frames.append(Seen(index * 10**8, tuple(labels[index]), seen, seen, {}, said))
    return Run("drive", "set", frames)


def test_unknown_costs_recall_but_is_no_false_clear():
    flags = np.array([[1, 1, 1, 1, 0], [1, 1, 0, 0, 1], [0, 0, 1, 0, 0]], bool)
    p = np.array([0.95, 0.95, 0.05, np.nan, 0.95])
    assert values(Outcomes(np.array(["a"] * 5), *flags, p).row()) == pytest.approx(
        {
            "regions": 5,
            "positives": 4,
            "recall": 0.5,
            "precision": 2 / 3,
            "f1": 4 / 7,
            "false_clear": 0.25,
            "unknown": 0.2,
            "auroc": roc_auc_score([1, 1, 1, 0], p[[0, 1, 2, 4]]),
            "calibration_error": 0.75 * (0.95 - 2 / 3) + 0.25 * 0.95,
        }
    )


def test_intervals_come_from_drives_not_frames():
    truth, found = np.ones(2000, bool), np.arange(2000) < 1000
    recall = Outcomes(found.astype(str), truth, found, ~found, found * 1.0).row()["recall"]
    assert (recall.low, recall.value, recall.high) == (0, 0.5, 1)


def test_first_detection_counts_from_the_pedestrians_arrival():
    scored = ScoredRegions.of(
        [run_of([NO, NO, DOUBT, STRONG, NO, STRONG], [[], *[[WALKER]] * 3, [], [WALKER]])]
    )
    table = regions.method_table(scored, regions.outcomes_by_method(scored, PLAIN))
    assert table.rows["both"]["first_detection_s"].value == pytest.approx((0.2 + 0) / 2)


def test_the_papers_strategies():
    history = np.array([[1, 1, 0], [0, 0, 1], [1, 0, 1], [0, 1, 0]], bool)
    sampled = np.array([[1, 1, 0], [1, 2, 0], [1, 1, 1], [0, 0, 0]])
    assert {name: said.astype(int).tolist() for name, said in strategies(history, sampled)} == {
        "single region": [0, 1, 1, 0],
        "BO3": [1, 0, 1, 0],
        "THV": [1, 0, 1, 0],
        "THV-2": [1, 1, 1, 0],
    }


def test_the_papers_tables_count_each_kind_of_answer():
    run = run_of([NO] * 6, [[WALKER]] * 4 + [[]] * 2, answers=[1, 1, 0, 2, 1, 0])
    second, kinds, third, figure = (each.rows for each in paper_tables([run], PLAIN, ""))
    assert [second[name]["recall"].value for name in ("single region", "THV-2")] == [0.5, 0.75]
    assert [(row["count"], row["of"]) for row in kinds.values()] == [(1, 4), (1, 2), (1, 6)]
    assert third["pedestrian"] == {"3_right": 2, "2_right": 0, "1_right": 0, "0_right": 2}
    assert figure["pedestrian: yes yes no"]["model_share"] == 0.5
    assert figure["pedestrian: yes yes yes"]["labels_share"] == 1


def test_boxes_on_small_people_and_cyclists_count_neither_way():
    small, cyclist = Label(Box(200, 220, 208, 240), True), Label(Box(10, 200, 50, 280), False, True)
    boxes = [
        [(small.box, 0.99), (cyclist.box, 0.98), (Box(250, 200, 280, 280), 0.9), (WALKER.box, 0.8)]
    ]
    table = people.box_table([run_of([STRONG], [[WALKER, small, cyclist]], boxes)], PLAIN)
    assert table.rows["detector"]["ap50"].value == pytest.approx(0.5)


def test_feet_and_cyclists_in_a_clear_region_are_counted():
    near, cyclist = (
        Label(Box(100, 180, 140, 310), True),
        Label(Box(400, 200, 440, 280), False, True),
    )
    rows = people.people_table([run_of([STRONG], [[near, cyclist]])], PLAIN).rows
    assert values(rows["over 20%"]) == {
        "people": 1,
        "recall": 1,
        "false_clear": 0,
        "feet_clear": 1,
        "feet_clear_count": 1,
    }
    assert rows["cyclists of 5% or more"]["false_clear"].value == 1


def test_a_new_id_for_the_same_walker_is_a_switch():
    leapt = replace(WALKER, box=Box(280, 200, 310, 280))
    labels = [[WALKER], [WALKER], [leapt]]
    run = run_of([STRONG] * 3, labels, [[(each.box, 0.9)] for [each] in labels])
    row = track_table([run], PLAIN).rows["every frame, from 10% of the height"]
    assert (row["id_switches"].value, row["idf1"].value) == (0.5, pytest.approx(2 / 3))


def test_distances_are_judged_on_matched_boxes_and_by_the_side_that_they_err_on():
    labels = [[replace(WALKER, distance_m=10)]] * 3
    boxes = [
        [(WALKER.box, 0.95, None, Position(12, 0), (11, 14))],
        [(WALKER.box, 0.95, None, Position(9, 0), (8, 11))],
        [(Box(200, 200, 230, 280), 0.95, None, Position(50, 0), (40, 60))],
    ]
    assert distance_table([run_of([STRONG] * 3, labels, boxes)], PLAIN).rows[
        "detector"
    ] == pytest.approx(
        {
            "matches": 2,
            "median_error_share": 0.15,
            "most_too_far_share": 0.2,
            "most_too_near_share": 0.1,
            "nearer_than_range": 1,
            "farther_than_range": 0,
        }
    )


def test_a_source_that_ranks_a_pedestrian_low_needs_more_unknown_for_the_same_false_clear():
    both = run_of([STRONG, 0.05, 0.05, 0.05], [[WALKER], [], [], []])
    alone = map(observation, [0.04, 0.05, 0.05, 0.03])
    frames = [
        replace(each, parts={"boxes": own}) for each, own in zip(both.frames, alone, strict=True)
    ]
    scored = ScoredRegions.of([replace(both, frames=frames)])
    rows = source_table(scored, regions.outcomes_by_method(scored, PLAIN), PLAIN).rows
    found = [values(rows[f"at 1%: {name}"]) for name in (regions.DETECTOR, regions.ALONE["boxes"])]
    assert [(each["false_clear"], each["far_unknown"]) for each in found] == [(0, 0), (0, 3 / 8)]
