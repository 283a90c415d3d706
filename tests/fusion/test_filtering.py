from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from scenes import DOUBT, LEVEL, NO, STRONG, WEAK, noisy, observation

from metatoken_node import Reason, State
from metatoken_node.camera.frozen import fingerprint
from metatoken_node.config import FilterConfig
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.outputs.video import VideoWriter
from metatoken_node.recordings import open_recording
from metatoken_node.types import Motion, Score


def first_region(scores, times_s=None, **settings):
    """The first region's state, or its reason for being unknown, frame by frame."""
    filtering, words = Filtering(FilterConfig(**settings)), []
    for score, time_s in zip(scores, times_s or np.arange(len(scores)) / 10, strict=True):
        seen = observation(*score) if isinstance(score, tuple) else observation(score)
        verdict = filtering.update(seen, round(time_s * 1e9)).verdicts[0]
        words.append((verdict.reason or verdict.state).value)
    return " ".join(words)


def frozen(images, times_s=None, speed_mps=None):
    filtering, flags = Filtering(FilterConfig()), []
    times_s = np.arange(len(images)) / 10 if times_s is None else times_s
    for image, time_s in zip(images, times_s, strict=True):
        picture = fingerprint(image, LEVEL.quadrants(*image.shape[1::-1]))
        motion = None if speed_mps is None else Motion(speed_mps, 0)
        seen = replace(observation(fingerprint=picture), motion=motion)
        result = filtering.update(seen, round(time_s * 1e9))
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


def through_h264(images, bit_rate=None, gop_size=250):
    """At 30 Hz."""
    encoder, decoder = av.CodecContext.create("h264", "w"), av.CodecContext.create("h264", "r")
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt, encoder.framerate, encoder.time_base = "yuv420p", 30, Fraction(1, 30)
    encoder.gop_size, encoder.bit_rate, encoder.thread_count = gop_size, bit_rate or 0, 1
    frames = [av.VideoFrame.from_ndarray(each, "rgb24") for each in images]
    packets = [packet for each in (*frames, None) for packet in encoder.encode(each)]
    return [x.to_ndarray(format="rgb24") for each in (*packets, None) for x in decoder.decode(each)]


@pytest.mark.parametrize("bit_rate", [300_000, 4_000_000])
def test_a_freeze_shows_through_keyframes_at_any_frame_rate(street, bit_rate):
    images = through_h264([noisy(street[::2, ::2], 2)] * 240, bit_rate, 30)
    for step in (1, 6, 21):
        times_s = np.arange(0, 240, step) / 30
        assert np.all(np.array(frozen(images[::step], times_s))[times_s > 3])
        assert np.all(np.array(frozen(images[::step], times_s, speed_mps=5))[times_s > 1.3])


def test_odometry_decides_a_still_scene_whose_noise_a_codec_has_taken(street):
    images = through_h264([noisy(street[::2, ::2], 2, seed) for seed in range(90)])
    times_s = np.arange(90) / 30
    assert not any(frozen(images, times_s, speed_mps=0))
    assert all(frozen(images, times_s)[30:])


def test_a_sensor_that_sticks_is_frozen_though_the_vehicle_stands(street):
    images = [noisy(street, 1, min(seed, 5)) for seed in range(12)]
    assert frozen(images, speed_mps=0) == [False] * 7 + [True] * 5


def test_a_picture_that_only_noise_changes_is_frozen_while_the_vehicle_moves(street):
    assert all(frozen([noisy(street, 1, seed) for seed in range(8)], speed_mps=5)[2:])


def test_no_real_drive_is_frozen(data):
    for drive in sorted((data / "driving").glob("jaad-*")):
        assert not any(frozen([frame.image for frame in open_recording(drive)])), drive.name


def test_a_picture_does_not_confirm_itself():
    filtering, seen = Filtering(FilterConfig()), observation(WEAK)
    results = [filtering.update(seen, index * 10**7) for index in range(4)]
    assert {each.verdicts[0].reason for each in results} == {Reason.UNCONFIRMED}
