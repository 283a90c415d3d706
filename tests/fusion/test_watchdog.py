import pytest

from metatoken_node.fusion.watchdog import Watchdog

S = 10**9


def test_a_verdict_expires_a_deadline_after_capture_on_the_steady_clock():
    watchdog = Watchdog(3 * S)
    assert watchdog.admit(stamp_ns=100 * S, now_ns=101 * S, steady_ns=7 * S) is None
    assert watchdog.expires_ns == 9 * S


@pytest.mark.parametrize(
    ("stamp_s", "now_s", "problem"),
    [
        (50, 50, "jumped back"),
        (100, 101, "do not advance"),
        (200, 200, "jumped forward"),
        (101, 105, "4.00 s old"),
        (102, 101, "1.00 s ahead"),
    ],
)
def test_a_frame_with_a_doubtful_time_is_not_trusted(stamp_s, now_s, problem):
    watchdog = Watchdog(3 * S)
    watchdog.admit(100 * S, 100 * S, 0)
    assert problem in watchdog.admit(stamp_s * S, now_s * S, 1 * S)
    assert watchdog.admit((stamp_s + 1) * S, (stamp_s + 1) * S, 2 * S) is None


def test_a_camera_that_comes_back_after_a_gap_is_no_time_jump():
    watchdog = Watchdog(3 * S)
    watchdog.admit(100 * S, 100 * S, 0)
    assert watchdog.admit(160 * S, 160 * S, 60 * S) is None
