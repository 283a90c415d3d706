"""The real language model in its own process, stopped and killed under a running camera."""

import os
import signal
import time
from contextlib import closing
from itertools import count, cycle

import pytest
from scenes import ROOT, children

from metatoken_node import Config, MetaTokenError, Reason
from metatoken_node.live.pipeline import LivePipeline

PATIENCE_S = 90


class Drive:
    """A 10 Hz camera by its stamps, which runs only as fast as it is asked to."""

    def __init__(self, live, images):
        self.live, self._images, self._stamps_ns = live, cycle(images), count(0, 10**8)

    def offer(self):
        camera = self.live.pipeline.cameras["front"]
        self.live.offer(camera.view(next(self._images), next(self._stamps_ns)), was_awaited=True)

    def step(self):
        self.offer()
        return self.live.finished("front")

    def until(self, condition, advance=None):
        end_s = time.monotonic() + PATIENCE_S
        while not ((seen := (advance or self.step)()) and condition(seen)):
            assert time.monotonic() < end_s
            time.sleep(0.3)
        return seen

    def awaited(self):
        return self.until(bool, lambda: self.live.finished("front"))


def lacks(observation):
    """Why each region that is not blind may not be clear."""
    reasons = {each if isinstance(each, Reason) else each.unseen for each in observation.scores}
    return reasons - {Reason.BLIND}


def vlm_process():
    [pid] = children(os.getpid(), "live.worker")
    return pid


def test_a_stalled_look_delays_no_box_and_a_crash_leaves_nothing_clear_until_it_is_back(
    models, model, streets
):
    config = Config(cameras={"front": {"horizon": 0.5}}, schedule={"vlm_deadline_s": 60})
    with closing(LivePipeline(config)) as live:
        drive = Drive(live, streets[9:12])
        drive.offer()
        first = drive.awaited()
        assert (lacks(first), first.answer_age_ns) == ({None}, 0)

        os.kill(vlm_process(), signal.SIGSTOP)
        stalled = [drive.step() for _ in range(2)]
        assert [each.answer_age_ns for each in stalled] == [10**8, 2 * 10**8]

        os.kill(vlm_process(), signal.SIGKILL)
        drive.until(lambda _: live.vlm.fault, lambda: live.finished("front") or True)
        crashed = drive.step()
        assert crashed.faults == ("vlm: its process ended with status -9",)
        assert lacks(crashed) == {Reason.FAULT}
        assert crashed.people[0].score > 0.5

        drive.until(lambda seen: lacks(seen) == {None})
        assert live.vlm.restarts == 1
    assert not children(os.getpid(), "live.worker")


def test_the_language_model_alone_is_waited_for_and_killed_if_it_hangs(model, streets):
    config = Config(sources="vlm", detector={"inference_timeout_s": 0.001})
    with closing(LivePipeline(config)) as live:
        drive = Drive(live, streets)
        drive.offer()
        assert not live.wants("front")
        assert "inference_timeout_s" in drive.awaited().faults[0]
        assert live.wants("front")


def test_a_bundle_for_another_model_is_refused_from_the_other_process(model):
    bundle = ROOT / "calibration" / "smolvlm-256m.bundle"
    with pytest.raises(MetaTokenError, match="prompt"):
        LivePipeline(Config(cameras={"front": {"bundle": bundle}}, model={"prompt": "A dog?"}))
