from datetime import timedelta
from pathlib import Path

import pytest

from metatoken_node import MetaTokenError
from metatoken_node.recordings import Frame, Recording, Selection

TEN_HZ = range(5000, 6000, 100)


class Timeline(Recording):
    def __init__(self, stamps_ms):
        super().__init__(Path("drive"))
        self.stamps_ms = stamps_ms

    def __iter__(self):
        return (Frame(ms * 10**6, lambda: pytest.fail("decoded")) for ms in self.stamps_ms)


@pytest.mark.parametrize(
    ("stamps_ms", "selection", "numbers"),
    [
        (TEN_HZ, Selection(2, 5), [2, 3, 4]),
        (TEN_HZ, Selection(timedelta(seconds=0.7)), [7, 8, 9]),
        (TEN_HZ, Selection(1, timedelta(seconds=0.25)), [1, 2]),
        (TEN_HZ, Selection(live_rate_hz=4), [0, 2, 5, 7, 9]),
        (TEN_HZ, Selection(live_rate_hz=30), list(range(10))),
        ([0, 99, 201, 300, 399], Selection(live_rate_hz=10), list(range(5))),
        ([0, 100, 200, 9000, 9100, 9200], Selection(live_rate_hz=1), [0, 2, 3, 5]),
        ([900, 1000, 1100, 0, 100, 200], Selection(live_rate_hz=1), [0, 2, 3, 5]),
    ],
)
def test_frames_keep_their_numbers_and_the_newest_wins(stamps_ms, selection, numbers):
    assert [number for number, _ in selection.frames(Timeline(stamps_ms))] == numbers


@pytest.mark.parametrize(
    ("stamps_ms", "selection", "cause"),
    [
        ([], Selection(), "no whole frame"),
        (TEN_HZ, Selection(10), "10 frames over 0.9 s"),
        (TEN_HZ, Selection(5, 3), "between"),
    ],
)
def test_an_empty_selection_says_why(stamps_ms, selection, cause):
    with pytest.raises(MetaTokenError, match=cause):
        list(selection.frames(Timeline(stamps_ms)))
