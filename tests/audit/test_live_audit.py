import tracemalloc

import numpy as np
import pytest
from scenes import NOBODY, WALKER, seeing

from metatoken_node.audit.live import LiveAudit
from metatoken_node.config import CameraConfig, FilterConfig
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.messages.primary import primary_boxes

STEP_NS = 10**8


def drive(rows, frames, lag=0, every=1, shift_ns=0):
    """The kinds found at each step, and the last warning. The primary is `lag` steps late."""
    audit, filtering = LiveAudit(CameraConfig(), FilterConfig(), 0), Filtering(FilterConfig())
    compared = []
    for step in range(min(lag, 0), frames):
        now_ns, seen = step * STEP_NS, seeing(WALKER)
        if step >= 0:
            compared.append(audit.add_ours(seen, filtering.update(seen, now_ns), now_ns))
        if step >= lag and (step - lag) % every == 0:
            stamp_ns = (step - lag) * STEP_NS + shift_ns
            compared.append(audit.add_theirs(stamp_ns, primary_boxes(rows), 0.1, now_ns))
    kinds = {
        each.stamp_ns // STEP_NS: [found.kind for found in each.disagreements]
        for each in filter(None, compared)
    }
    return kinds, audit.warning(now_ns), audit


@pytest.mark.parametrize("lag", [-3, 0, 3])
def test_answers_find_their_frames_whether_early_or_late_and_the_rest_are_gaps(lag):
    kinds, warning, audit = drive([("person", WALKER, 1), ("person", NOBODY, 1)], 14, lag, every=5)
    assert (kinds, warning) == ({step: ["ghost"] for step in (0, 5, 10)}, None)
    assert (audit.values()["gaps"], audit.values()["missed"]) == (8, 0)


def test_only_a_lasting_miss_warns_and_the_warning_passes():
    assert drive([], 8)[1] is None
    _, warning, audit = drive([], 16)
    assert warning == "has missed a pedestrian for 1.5 s"
    assert audit.warning(40 * STEP_NS) is None
    assert audit.warning(60 * STEP_NS).startswith("has been silent for")


def test_stamps_of_another_clock_are_no_misses_and_are_named():
    kinds, warning, _ = drive([], 60, shift_ns=10**12)
    assert not kinds
    assert "copy each image's header" in warning


def test_memory_is_bounded_whatever_the_primary_sends():
    audit, filtering = LiveAudit(CameraConfig(), FilterConfig(), 0), Filtering(FilterConfig())
    sizes = []
    tracemalloc.start()
    for step in range(1300):
        boxes = primary_boxes((f"{step}-{each}" * 99, NOBODY, 0.9) for each in range(20))
        audit.add_theirs(step, boxes, 0, 0)
        if step % 50 == 0:
            audit.add_ours(seen := seeing(), filtering.update(seen, step), 0)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert min(sizes[-100:]) < 1.5 * min(sizes[600:700])
    assert len(primary_boxes([("person", NOBODY, 0.9)] * 5000).boxes) == 300


def test_no_box_however_odd_stops_the_audit():
    random, odd = np.random.default_rng(0), [0, 1e-300, -1e5, 1e5, 1e300, np.nan, np.inf, 0.5]
    audit, filtering = LiveAudit(CameraConfig(), FilterConfig(), 0), Filtering(FilterConfig())
    ghosts = 0
    for step in range(200):
        numbers = random.uniform(0, 640, (12, 5)) * (1, 0.7, 1, 0.7, 1 / 640)
        numbers = np.where(random.random((12, 5)) < 0.2, random.choice(odd, (12, 5)), numbers)
        rows = [(random.choice(["0", "person", "", "²"]), each[:4], each[4]) for each in numbers]
        now_ns = step * STEP_NS
        audit.add_theirs(now_ns, primary_boxes(rows), 0, now_ns)
        compared = audit.add_ours(seen := seeing(WALKER), filtering.update(seen, now_ns), now_ns)
        assert all(0 <= each.score <= 1 for each in compared.disagreements)
        ghosts += sum(each.kind == "ghost" for each in compared.disagreements)
        audit.warning(now_ns)
    assert ghosts == audit.values()["ghost"] > 0
