"""metatoken compare"""

import json
import logging
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from metatoken_node.errors import MetaTokenError
from metatoken_node.evaluation.paired import FEWEST_GROUPS, STRETCH_S, Change, Paired, paired
from metatoken_node.evaluation.printing import print_tables
from metatoken_node.evaluation.saved import saved_runs
from metatoken_node.outputs.saved import results_in

_WORDS = {"f1": "F1", "false_clear": "false clear", "unknown": "unknown"}
_LABELLED = {True: " (someone is there)", False: " (nobody is there)", None: ""}
_MOST_LISTED = 20
_log = logging.getLogger(__name__)


def run(arguments: Namespace) -> None:
    first, second = map(_by_name, (arguments.a, arguments.b))
    if len(first) == len(second) == 1:
        second = dict(zip(first, second.values(), strict=True))
    if alone := sorted(map(str, first.keys() ^ second.keys())):
        _log.warning("Left out, as only one side has them: %s", ", ".join(alone))
    names = [each for each in first if each in second]
    runs = (saved_runs([side[each] for each in names]) for side in (first, second))
    found = paired(list(zip(*runs, strict=True)))
    if not found.frames:
        raise MetaTokenError(f"{arguments.a} and {arguments.b} have no frame in common")
    if arguments.json:
        record = {
            "frames": found.frames,
            "figures": found.table.rows,
            "better": found.winners,
            "changes": [each._asdict() for each in found.changes],
        }
        print(json.dumps(record, default=asdict, indent=2))
        return
    print(f"A is {arguments.a}, and B is {arguments.b}. They share {found.frames} frames.")
    print(*_verdict(found), "", sep="\n")
    print_tables([found.table])
    print(*_listed(found.changes), sep="\n")


def _by_name(folder: Path) -> dict[Path, Path]:
    if not (found := results_in(folder)):
        raise MetaTokenError(f"{folder}: holds no results of replay or refilter")
    return {each.relative_to(folder): each for each in found}


def _verdict(found: Paired) -> Iterator[str]:
    unit = "drives" if found.by_drive else f"stretches of {STRETCH_S} s"
    winners = found.winners
    if found.groups < FEWEST_GROUPS:
        needed = f"{FEWEST_GROUPS} {unit}, not {found.groups}"
        yield f"The data cannot tell which is better: that takes {needed}."
        return
    if found.table.rows["A"]["f1"] is None:
        yield "Without labels the data cannot tell which is better, only which says unknown less."
    for side in "AB":
        if own := [_WORDS[name] for name, winner in winners.items() if winner == side]:
            yield f"{side} is better on {' and '.join(own)}."
    if even := [_WORDS[name] for name, winner in winners.items() if not winner]:
        yield f"The data cannot tell them apart on {' or '.join(even)}."
    caveat = "" if found.by_drive else " They say nothing of other drives."
    yield f"Brackets hold 95% intervals, from {found.groups} {unit}.{caveat}"


def _listed(changes: list[Change]) -> Iterator[str]:
    """Those to or from a false clear come first."""
    frames = len({each[:2] for each in changes})
    yield f"{len(changes)} verdicts changed, in {frames} frames."
    ranked = sorted(
        changes,
        key=lambda each: (not (each.labelled and "clear" in each[3:5]), each.labelled is None),
    )
    for drive, frame, region, a, b, labelled in ranked[:_MOST_LISTED]:
        yield f"  {drive} frame {frame}, {region}: {a} -> {b}{_LABELLED[labelled]}"
    if len(changes) > _MOST_LISTED:
        yield "  --json lists them all."
