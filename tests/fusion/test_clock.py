import numpy as np
import pytest

from metatoken_node import MetaTokenError
from metatoken_node.fusion.clock import CallersClock

NOW_S = 1_790_000_000


@pytest.mark.parametrize(
    "stamps",
    [
        [NOW_S + 0.25],
        [0.1],
        [NOW_S * 1e3],
        [None],
        [NOW_S, NOW_S + 1],
        [NOW_S * 1000, NOW_S * 1000 + 33],
    ],
)
def test_stamps_in_another_unit_are_refused(stamps):
    with pytest.raises(MetaTokenError, match="whole nanoseconds"):
        list(map(CallersClock().checked, stamps))


@pytest.mark.parametrize(
    "stamps", [[0, 1, 10**9, 10**9, 1_033_000_000, 0], [np.int64(5)], [NOW_S * 1e9]]
)
def test_nanoseconds_pass(stamps):
    assert list(map(CallersClock().checked, stamps)) == stamps
