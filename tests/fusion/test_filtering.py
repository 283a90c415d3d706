import numpy as np
import pytest
from scenes import DOUBT, LEVEL, NO, STRONG, WEAK, noisy, observation

from metatoken_node import Reason, State
from metatoken_node.camera.frozen import fingerprint
from metatoken_node.config import FilterConfig
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.outputs.video import VideoWriter
from metatoken_node.recordings import open_recording
from metatoken_node.types import Score


def first_region(scores, times_s=None, **settings):
    """The first region's state, or its reason for being unknown, frame by frame."""
    filtering, words = Filtering(FilterConfig(**settings)), []
    for score, time_s in zip(scores, times_s or np.arange(len(scores)) / 10, strict=True):
        seen = observation(*score) if isinstance(score, tuple) else observation(score)
        verdict = filtering.update(seen, round(time_s * 1e9)).verdicts[0]
        words.append((verdict.reason or verdict.state).value)
    return " ".join(words)


def frozen(images, times_s=None):
    filtering, flags = Filtering(FilterConfig()), []
    for image, time_s in zip(images, times_s or np.arange(len(images)) / 10, strict=True):
        picture = fingerprint(image, LEVEL.quadrants(*image.shape[1::-1]))
        result = filtering.update(observation(fingerprint=picture), round(time_s * 1e9))
        flags.append(result.verdicts[0].reason is Reason.STALE)
    return flags


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([NO, DOUBT], "clear doubtful"),
        ([STRONG], "pedestrian"),
        ([WEAK, WEAK], "unconfirmed pedestrian"),
        ([WEAK, NO, WEAK], "unconfirmed clear pedestrian"),
        ([WEAK, NO, NO, WEAK], "unconfirmed clear clear unconfirmed"),
        ([(NO, WEAK), WEAK], "clear pedestrian"),
        ([STRONG, STRONG, NO, NO], "pedestrian pedestrian pedestrian clear"),
        ([STRONG, NO], "pedestrian clear"),
        ([(NO, STRONG), (NO, STRONG), NO], "clear clear clear"),
        ([STRONG, STRONG, Reason.BLIND], "pedestrian pedestrian blind"),
    ],
)
def test_votes_become_verdicts(scores, expected):
    assert first_region(scores) == expected


def test_each_filter_can_be_turned_off():
    assert first_region([WEAK], plausibility=False) == "pedestrian"
    assert first_region([STRONG, STRONG, NO], thv2=False).endswith("clear")


@pytest.mark.parametrize(
    ("times_s", "last"),
    [
        ([0, 1 / 30, 2 / 30], "pedestrian"),
        ([0, 1, 2], "doubtful"),
        ([0, 1, 60], "clear"),
        ([5, 6, 5.5], "clear"),
    ],
)
def test_votes_expire_with_time_and_reset_when_it_goes_back(times_s, last):
    assert first_region([STRONG, STRONG, NO], times_s).split()[-1] == last


def test_after_a_long_gap_a_hold_needs_some_support_in_this_frame():
    assert first_region([STRONG, STRONG, DOUBT], [0, 1, 2]).endswith("pedestrian")


def test_a_verdict_names_the_filter_that_changed_it():
    filtering = Filtering(FilterConfig())
    results = [filtering.update(observation(p), ns) for ns, p in enumerate([WEAK, WEAK, NO])]
    assert [each.verdicts[0].changed_by for each in results] == ["plausibility", None, "thv2"]


def test_hallucination_covers_a_wrong_no_as_well_as_a_wrong_yes():
    assert Score(0.8, "yes").p_hallucination == pytest.approx(0.2)
    assert Score(0.8, "no").p_hallucination == 0.8


def test_clear_needs_a_low_score_in_this_frame_whatever_came_before():
    random, filtering = np.random.default_rng(2), Filtering(FilterConfig())
    choices = [NO, DOUBT, WEAK, STRONG, np.nan, Reason.BLIND, Reason.FAULT, Reason.REFUSED]
    for _ in range(2000):
        scores = [choices[index] for index in random.integers(len(choices), size=4)]
        result = filtering.update(observation(*scores), int(random.integers(5e9)))
        for score, verdict in zip(scores, result.verdicts, strict=True):
            assert verdict.state is not State.CLEAR or score == NO
            assert (verdict.state is State.UNKNOWN) == (verdict.reason is not None)


def test_a_repeated_picture_freezes_and_a_new_one_recovers(streets):
    assert frozen([streets[0]] * 4 + [streets[1]]) == [False, False, True, True, False]
    assert frozen([streets[0]] * 2, [0, 1]) == [False, True]


def test_a_picture_repeated_with_its_stamp_is_frozen_at_once(street):
    assert frozen([street] * 2, [5, 5]) == [False, True]


def test_a_driver_that_cycles_old_buffers_is_frozen(streets):
    assert all(frozen(streets[:4] * 3)[5:])


def test_a_freeze_shows_through_a_video_codec(street, tmp_path):
    video = VideoWriter(tmp_path / "frozen.mp4")
    for index in range(20):
        video.write(street, index * 10**8)
    video.close()
    assert all(frozen([frame.image for frame in open_recording(tmp_path / "frozen.mp4")])[10:])


def test_a_red_light_is_not_a_frozen_camera(street):
    assert not any(frozen([noisy(street, 0.5, seed) for seed in range(20)]))


def test_no_real_drive_is_frozen(data):
    for drive in sorted((data / "driving").glob("jaad-*")):
        assert not any(frozen([frame.image for frame in open_recording(drive)])), drive.name


def test_a_picture_does_not_confirm_itself():
    filtering, seen = Filtering(FilterConfig()), observation(WEAK)
    results = [filtering.update(seen, index * 10**7) for index in range(4)]
    assert {each.verdicts[0].reason for each in results} == {Reason.UNCONFIRMED}
