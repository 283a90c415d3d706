"""What moved a score: each source in all, and the features that did most."""

from collections.abc import Mapping

from metatoken_node.fusion.people import PERSON_FEATURES
from metatoken_node.types import TOTALS

Causes = tuple[tuple[str, float], ...]
_OF_THE_REGION = ("is_far", "light", "cell_width", "cell_height")
_LEADING = 4


def causes_of(baseline: float, features: Mapping[str, float]) -> Causes:
    totals = {"baseline": baseline}
    for name, value in features.items():
        part = (
            "baseline" if name in _OF_THE_REGION else "boxes" if name in PERSON_FEATURES else "vlm"
        )
        totals[part] = totals.get(part, 0) + value
    return leading({**totals, **features})


def leading(values: Mapping[str, float]) -> Causes:
    features = sorted(values.keys() - TOTALS, key=lambda name: (-abs(values[name]), name))
    names = [*(each for each in TOTALS if each in values), *features[:_LEADING]]
    return tuple((name, round(values[name], 3)) for name in names)
