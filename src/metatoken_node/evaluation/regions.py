"""The tables of region verdicts: by method, by kind of scene, and by filter."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from metatoken_node.camera.regions import BANDS
from metatoken_node.config import FilterConfig
from metatoken_node.evaluation import methods
from metatoken_node.evaluation.figures import Indices, Outcomes, Row, Table, estimates, share
from metatoken_node.evaluation.methods import ScoredRegions
from metatoken_node.evaluation.runs import Run, Seen
from metatoken_node.evaluation.schedules import FRESH, LATE
from metatoken_node.recordings.selection import as_live
from metatoken_node.types import Reason, Region

DETECTOR, REFERENCE = "both, with filters", "DETR-R50"
ALONE = {"vlm": "language model alone, with filters", "boxes": "boxes alone, with filters"}
_PARTS = {"logit": "logit alone", "metatoken": "MetaToken alone", "evidence": "evidence alone"}
_LOOKS = {FRESH: "with a look at every frame", LATE: "with every look one frame old"}
_SLOWEST_FAST_DRIVE_NS = 200_000_000
LIVE_RATE_HZ = 1.0
_BRIEF = "recall", "precision", "f1", "false_clear", "unknown"


def outcomes_by_method(scored: ScoredRegions, config: FilterConfig) -> dict[str, Outcomes]:
    frames = [each for run in scored.runs for each in run.frames]
    present = {name for each in frames for name in each.parts}
    found = {"position only": scored.outcomes(methods.position_only)}
    for part, title in _PARTS.items():
        if part in present:
            found[title] = scored.outcomes(methods.unfiltered(config, part))
    for source, title in ALONE.items():
        if source in present:
            found[title] = scored.outcomes(methods.filtered(config, source))
    found["both"] = scored.outcomes(methods.unfiltered(config))
    found[DETECTOR] = scored.outcomes(methods.filtered(config))
    for part, title in _LOOKS.items():
        if part in present:
            found[title] = scored.outcomes(methods.filtered(config, part))
    if any(each.reference is not None for each in frames):
        found[REFERENCE] = methods.reference_outcomes(scored)
    return found


def method_table(scored: ScoredRegions, by_method: Mapping[str, Outcomes]) -> Table:
    table = Table("methods", "Regions, by method. Brackets hold 95% intervals, by drive.")
    for name, outcomes in by_method.items():
        table.rows[name] = outcomes.row() | _first_detection(scored, outcomes)
    return table


def scene_table(scored: ScoredRegions, by_method: Mapping[str, Outcomes]) -> Table:
    bands = scored.column(lambda _run, _seen, region: region.band)
    datasets = scored.column(lambda run, *_: run.dataset)
    is_dark = scored.column(lambda _run, seen, _region: seen.is_dark).astype(bool)
    is_blind = scored.column(_is_blind).astype(bool)
    parts = {band: bands == band for band in BANDS}
    for dataset in dict.fromkeys(datasets) if len(set(datasets)) > 1 else ():
        parts[f"{dataset}"] = datasets == dataset
        parts |= {f"{dataset}, {band}": (datasets == dataset) & (bands == band) for band in BANDS}
    parts |= {"light": ~is_dark, "dark": is_dark}
    table = Table("scenes", "The detector, by distance, dataset and lighting.")
    for name, rows in parts.items():
        if rows.any():
            table.rows[name] = by_method[DETECTOR][rows].row() | _first_detection(
                scored, by_method[DETECTOR], rows
            )
            table.rows[name]["blind_share"] = float(is_blind[rows].mean())
            for other in by_method.keys() & {REFERENCE}:
                table.rows[name]["detr_f1"] = by_method[other][rows].row("f1")["f1"]
    return table


def _is_blind(_run: Run, seen: Seen, region: Region) -> bool:
    score = seen.observation.scores[seen.observation.regions.index(region)]
    return (score if isinstance(score, Reason) else score.unseen) is Reason.BLIND


def filter_table(runs: Sequence[Run], config: FilterConfig) -> Table:
    table = Table("filters", "Filters, on drives of 5 Hz or more.")
    for rate, chosen in at_both_rates(runs).items():
        scored = ScoredRegions.of(chosen)
        choices = {
            "no filter": (False, False),
            "THV-2": (True, False),
            "plausibility": (False, True),
            "both": (True, True),
        }
        for name, (thv2, plausibility) in choices.items():
            own = config.model_copy(update={"thv2": thv2, "plausibility": plausibility})
            outcomes = scored.outcomes(methods.filtered(own))
            table.rows[f"{rate}, {name}"] = outcomes.row(*_BRIEF) | _first_detection(
                scored, outcomes
            )
    return table


def at_both_rates(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """The fast drives, as they are and as a node on a small CPU would see them."""
    fast = [
        run
        for run in runs
        if len(run.frames) > 1
        and np.median(np.diff([each.stamp_ns for each in run.frames])) <= _SLOWEST_FAST_DRIVE_NS
    ]
    thinned = [
        replace(run, frames=[seen for _, seen in as_live(enumerate(run.frames), LIVE_RATE_HZ)])
        for run in fast
    ]
    return {"every frame": fast, f"at {LIVE_RATE_HZ:g} Hz": thinned} if fast else {}


def _first_detection(
    scored: ScoredRegions, outcomes: Outcomes, chosen: np.ndarray | None = None
) -> Row:
    """From a pedestrian entering a region to its first yes, or to their leaving if none comes."""
    stamps_s = scored.column(lambda _run, seen, _region: seen.stamp_ns / 1e9)
    is_new_series = np.any(np.diff(scored.where[:, ::2], axis=0, prepend=-1) != 0, axis=1)
    starts, delays_s, start = [], [], None
    for row, truth in enumerate(outcomes.truth):
        is_last = row + 1 == len(stamps_s) or is_new_series[row + 1]
        if truth and (is_new_series[row] or not outcomes.truth[row - 1]):
            start = row
        if start is not None and (outcomes.says_yes[row] or not truth or is_last):
            if chosen is None or chosen[start]:
                starts.append(start)
                delays_s.append(stamps_s[row] - stamps_s[start])
            start = None

    def mean(rows: Indices) -> dict[str, float]:
        return {"first_detection_s": share(np.array(delays_s)[rows].sum(), len(rows))}

    return estimates(outcomes.drives[starts], mean)
