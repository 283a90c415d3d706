"""Timestamps in file names, as PREPER and most image savers write them."""

import re
import statistics
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

# Numbers padded with zeros to ten digits count frames, as in KITTI's raw data.
_NUMBER = re.compile(r"(?<![0-9])[1-9][0-9]{8,18}(\.[0-9]+)?(?![0-9])")
_DECIMAL = re.compile(r"(.*?)(?<![0-9.,])([0-9]{1,9}([.,][0-9]+)?)([^0-9]*)")
_UNITS_NS = (10**9, 10**6, 10**3, 1)
_YEARS_2001_TO_2038_NS = (10**18, 2**31 * 10**9)
_HOUR_NS = 3600 * 10**9
_USUAL_STEPS_NS = (10**6, 10**10)


def stamps_in_names(paths: Sequence[Path]) -> dict[Path, int]:
    """Nanoseconds for the files named by a time. Empty unless most are."""
    found = {path: Decimal(match[0]) for path in paths if (match := _NUMBER.search(path.stem))}
    numbers = sorted(set(found.values()))
    if 2 * len(numbers) <= len(paths):
        return {}
    middle = statistics.median_low(numbers)
    steps = [after - before for before, after in pairwise(numbers)]
    step = statistics.median_low(steps or [Decimal(0)])
    earliest, latest = _YEARS_2001_TO_2038_NS
    dated = (unit for unit in _UNITS_NS if earliest <= middle * unit < latest)
    unit = next((unit for unit in dated if step * unit <= _HOUR_NS), None)
    if not unit and _USUAL_STEPS_NS[0] <= step <= _USUAL_STEPS_NS[1]:
        unit = 1  # A clock that counts from power-on.
    if not unit:
        return {}
    return {path: int(number * unit) for path, number in found.items() if number * unit < latest}


def decimals_in_names(paths: Sequence[Path]) -> dict[Path, Decimal]:
    """Empty unless the names differ only in a number, which in some has a fraction."""
    matches = {path: match for path in paths if (match := _DECIMAL.fullmatch(path.stem))}
    numbers = {path: Decimal(match[2].replace(",", ".")) for path, match in matches.items()}
    is_one_form = len({(each[1], each[4]) for each in matches.values()}) == 1
    # Of 1.1 and 1.10, the second part is a count.
    are_distinct = len(set(numbers.values())) == len(paths)
    return (
        numbers
        if is_one_form and are_distinct and any(each[3] for each in matches.values())
        else {}
    )


def seconds_in_names(paths: Sequence[Path]) -> dict[Path, int]:
    """Nanoseconds, where such numbers are as far apart as a camera's frames are in seconds."""
    found = {path: int(number * 10**9) for path, number in decimals_in_names(paths).items()}
    steps_ns = [after - before for before, after in pairwise(sorted(found.values()))]
    is_timed = steps_ns and 10**7 < statistics.median_low(steps_ns) <= _USUAL_STEPS_NS[1]
    return found if is_timed else {}
