"""The language model at its own rate, beside boxes on every frame."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import DOUBT, LEVEL, NO, STRONG, observation

from metatoken_node import Config, Detector, Reason, State
from metatoken_node.fusion.ageing import Scored, faded
from metatoken_node.fusion.turns import Turns
from metatoken_node.recordings import open_recording
from metatoken_node.sources.evidence import Evidence
from metatoken_node.types import Score, Thresholds

TENTH_NS = 10**8


def looked_at(chances, stamps_ns=None):
    """The frames that get a look, given one region's probability in each."""
    turns, look, frames = Turns(1), None, []
    for frame, chance in enumerate(chances):
        stamp_ns = stamps_ns[frame] if stamps_ns else frame * TENTH_NS
        if turns.is_due(stamp_ns, look):
            look = Evidence("vlm", "front", stamp_ns, LEVEL.crop(640, 480))
            frames.append(frame)
        turns.note(replace(observation(chance), answer_age_ns=stamp_ns - look.stamp_ns), stamp_ns)
    return frames


@pytest.mark.parametrize(
    ("chances", "frames"),
    [
        ([NO] * 21, [0, 10, 20]),
        ([STRONG] * 21, [0, 10, 20]),
        ([NO] * 2 + [DOUBT] * 19, [0, 5, 15]),
        ([NO] * 7 + [DOUBT] * 14, [0, 8, 18]),
        ([DOUBT] * 21, [0, 10, 20]),
    ],
)
def test_it_looks_each_second_and_sooner_at_a_doubt_that_it_has_not_seen(chances, frames):
    assert looked_at(chances) == frames


def test_every_frame_of_a_1_hz_camera_gets_a_look_though_its_stamps_jitter():
    assert looked_at([NO] * 4, [each * 10**6 for each in (0, 980, 2010, 2990)]) == [*range(4)]


def test_an_old_look_neither_talks_the_boxes_down_nor_lets_what_it_found_be_clear():
    random, [region, *_] = np.random.default_rng(0), LEVEL.quadrants(640, 480)
    for _ in range(300):
        both, boxes = (
            Scored(
                [Score(random.random(), "no")], {"far_left": Thresholds(*np.sort(random.random(3)))}
            )
            for _ in range(2)
        )
        [score], bounds = faded([region], both, boxes, random.random())
        if boxes.scores[0].p_pedestrian >= boxes.thresholds["far_left"].yes:
            assert score.p_pedestrian >= bounds["far_left"].yes
        if both.scores[0].p_pedestrian >= both.thresholds["far_left"].yes:
            assert score.p_pedestrian >= bounds["far_left"].clear


@pytest.mark.parametrize(("say", "expected"), [(1, 0.2), (0.5, 0.1), (0, 1 / 21.25)])
def test_a_look_fades_in_log_odds(say, expected):
    bounds = {"far_left": Thresholds(0.3, 0.5, 0.9)}
    both, boxes = (Scored([Score(p, "no")], bounds) for p in (0.2, 1 / 21.25))
    [score], _ = faded(LEVEL.quadrants(640, 480)[:1], both, boxes, say)
    assert score.p_pedestrian == pytest.approx(expected)


@pytest.fixture(scope="module")
def images(data):
    """One plain pedestrian, in far_right."""
    return [each.image for each in list(open_recording(data / "driving" / "jaad-0044"))[30:33]]


def test_each_verdict_says_which_frame_its_answer_is_from(detector_for, images):
    detector = detector_for(0.6)
    results = list(map(detector.detect, images, (TENTH_NS, 2 * TENTH_NS, 11 * TENTH_NS)))
    assert [each.answer_stamp_ns // TENTH_NS for each in results] == [1, 1, 11]
    for verdicts in (each.verdicts for each in results):
        assert (verdicts[1].state, verdicts[2].state) == (State.PEDESTRIAN, State.CLEAR)
        assert verdicts[1].score.answer


def test_no_look_survives_a_jump_back_in_time(detector_for, images):
    results = map(detector_for(0.6).detect, images, (TENTH_NS, 3 * TENTH_NS, 2 * TENTH_NS))
    assert [each.answer_stamp_ns // TENTH_NS for each in results] == [1, 1, 2]


@pytest.mark.parametrize(("age_s", "unseen"), [(0.5, None), (0.501, Reason.STALE)])
def test_a_look_counts_only_within_its_deadline(models, images, monkeypatch, age_s, unseen):
    detector = Detector(Config(schedule={"vlm_deadline_s": 0.5}), horizon=0.6, models=models)
    detector.detect(images[0], 0)
    monkeypatch.setattr(detector.pipeline.sources["vlm"], "observe", lambda _: [])
    verdicts = detector.detect(images[1], round(age_s * 1e9)).verdicts
    assert (verdicts[1].state, verdicts[2].reason) == (State.PEDESTRIAN, unseen)


def test_a_look_at_a_covered_lens_clears_nothing_once_the_cover_has_gone(detector_for, images):
    detector = detector_for(0.6)
    detector.detect(np.zeros_like(images[0]), 0)
    uncovered = detector.detect(images[1], TENTH_NS)
    assert [each.reason for each in uncovered.verdicts] == [Reason.STALE, None] + [Reason.STALE] * 2
    assert uncovered.pedestrians
    assert detector.detect(images[2], 5 * TENTH_NS).verdicts[2].state is State.CLEAR


def test_a_looks_sightings_are_given_once(models, images):
    detector = Detector(Config(watch={"things": "a car"}), horizon=0.6, models=models)
    results = map(detector.detect, images[:2], (0, TENTH_NS))
    assert [len(each.sightings) for each in results] == [1, 0]
