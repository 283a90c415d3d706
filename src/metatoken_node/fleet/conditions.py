"""--where: exact conditions on what the index stores."""

import logging
import re
from collections.abc import Iterable

import numpy as np

from metatoken_node.errors import MetaTokenError
from metatoken_node.fleet.index import Index
from metatoken_node.types import Flags

_FORMS = (
    "pedestrian, pedestrian within N m, pedestrian in REGION, dark, light, blind, missed, ghost "
    "or disagreement, each perhaps after not"
)
_PEDESTRIAN = r"(?:an? )?(?:pedestrians?|person|people)"
_DISPUTES = {"missed": ["missed"], "ghost": ["ghosts"], "disagreement": ["missed", "ghosts"]}
_log = logging.getLogger(__name__)


def meeting(index: Index, conditions: Iterable[str]) -> Flags:
    """For each row, whether it meets them all."""
    flags = np.ones(len(index), bool)
    for condition in conditions:
        words = " ".join(condition.lower().split())
        plain = re.sub("^not? ", "", words)
        flags &= _meeting(index, plain) == (plain == words)
    return flags


def _meeting(index: Index, words: str) -> Flags:
    def values(name: str) -> np.ndarray:
        return np.asarray(index.column(name).to_numpy())

    if words in ("dark", "light", "blind"):
        return ~values("dark") if words == "light" else values(words)
    if names := _DISPUTES.get(words.removesuffix("s")):
        counts = np.sum([values(name) for name in names], axis=0, dtype=float)
        if np.isnan(counts).all():
            raise MetaTokenError(f"--where {words}: nothing was indexed with --primary")
        return np.asarray(counts > 0)
    if re.fullmatch(_PEDESTRIAN, words):
        return values("pedestrians") > 0
    if near := re.fullmatch(rf"{_PEDESTRIAN} ?(?:within|<=?) ?(\d+(?:\.\d+)?) ?m?", words):
        flags = values("nearest_m") <= float(near[1])
        if (flags & ~values("calibrated")).any():
            _log.warning("Some recordings have no calibration, so their distances are rough")
        return flags
    if region := re.fullmatch(rf"{_PEDESTRIAN} in (\w+)", words):
        return _in_region(index, region[1])
    raise MetaTokenError(f"--where {words!r} is no condition; there are {_FORMS}")


def _in_region(index: Index, region: str) -> Flags:
    lists = index.column("pedestrian_regions").combine_chunks()
    names = lists.flatten().dictionary_encode()
    is_it = np.array([each.lower() == region for each in names.dictionary.to_pylist()], bool)
    if not is_it.any():
        known = {name for source, _ in index.sources() for name in source.regions}
        if region not in map(str.lower, known):
            raise MetaTokenError(
                f"--where: no region {region}; there are {', '.join(sorted(known))}"
            )
    rows = lists.value_parent_indices().to_numpy()[is_it[names.indices.to_numpy()]]
    return np.bincount(rows, minlength=len(index)) > 0
