"""What the second source is worth: how many regions stay unknown at the same false clear."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from metatoken_node.camera.regions import BANDS
from metatoken_node.config import FilterConfig
from metatoken_node.evaluation import methods
from metatoken_node.evaluation.figures import Outcomes, Table
from metatoken_node.evaluation.methods import ScoredRegions
from metatoken_node.evaluation.regions import ALONE, DETECTOR
from metatoken_node.types import Flags, Numbers

_FIXED_SHARE = 0.01


def source_table(
    scored: ScoredRegions, by_method: Mapping[str, Outcomes], config: FilterConfig
) -> Table:
    table = Table(
        "sources",
        "Unknown, with filters, when each method's clear thresholds are placed on these very "
        "frames, far and close apart.",
    )
    if not (alone := [name for name, title in ALONE.items() if title in by_method]):
        return table
    bands = scored.column(lambda _run, _seen, region: region.band)
    ours = by_method[DETECTOR]
    rows = {band: bands == band for band in BANDS}
    allowances = {
        "at the detector's false clear": [
            (ours.truth & ours.is_clear & own).sum() for own in rows.values()
        ],
        f"at {_FIXED_SHARE:.0%}": [
            int(_FIXED_SHARE * (ours.truth & own).sum()) for own in rows.values()
        ],
    }
    # With the limit at its highest, `clear` marks every region that the filters would let through.
    widest = config.model_copy(update={"far_clear_below": 1.0, "close_clear_below": 1.0})
    widened = {name: scored.outcomes(methods.filtered(widest, name)) for name in [None, *alone]}
    for level, allowed in allowances.items():
        for name, outcomes in widened.items():
            is_clear = np.zeros(len(bands), bool)
            for own, count in zip(rows.values(), allowed, strict=True):
                is_clear |= _clear(
                    outcomes.is_clear & own, outcomes.p_pedestrian, ours.truth, count
                )
            placed = replace(outcomes, is_clear=is_clear)
            row = placed.row("false_clear", "unknown")
            del row["regions"], row["positives"]
            for band, own in rows.items():
                row[f"{band}_unknown"] = placed[own].row("unknown")["unknown"]
            table.rows[f"{level}: {ALONE[name] if name else DETECTOR}"] = row
    return table


def _clear(may_be: Flags, p: Numbers, truth: Flags, false_clears: int) -> Flags:
    limits = np.append(np.sort(p[may_be & truth]), np.inf)
    return np.asarray(may_be & (p < limits[min(false_clears, len(limits) - 1)]))
