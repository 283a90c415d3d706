"""Tables as Markdown, which reads well in a terminal too, or as JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from metatoken_node.evaluation.figures import Estimate, Table

_HEADINGS = {
    "f1": "F1",
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "chair_i": "CHAIR_i",
    "chair_s": "CHAIR_s",
    "chair_i_cut": "CHAIR_i cut",
    "ap50": "AP50",
    "first_detection_s": "first detection, s",
}
_PERCENTAGES = (
    "false_clear",
    "unknown",
    "share",
    "feet_clear",
    "id_switches",
    "_kept",
    "_cut",
    "chair_i",
    "chair_s",
)


def print_tables(tables: Sequence[Table]) -> None:
    for table in (each for each in tables if each.rows):
        columns = list(dict.fromkeys(name for row in table.rows.values() for name in row))
        lines = [["", *(_HEADINGS.get(name, name.replace("_", " ")) for name in columns)]]
        lines += [
            [title, *(cell(name, row.get(name)) for name in columns)]
            for title, row in table.rows.items()
        ]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        print(f"{table.title}\n")
        for line in lines:
            print("|", " | ".join(map(str.ljust, line, widths)), "|")
        print()


def print_json(tables: Sequence[Table]) -> None:
    print(json.dumps({table.name: table.rows for table in tables}, default=asdict, indent=2))


def cell(name: str, value: Estimate | float | None) -> str:
    if value is None or isinstance(value, int):
        return "" if value is None else str(value)
    scale, style, unit = (100, ".1f", "%") if name.endswith(_PERCENTAGES) else (1, ".3f", "")
    value = value if isinstance(value, Estimate) else Estimate(value)
    text = f"{scale * value.value:{style}}{unit}"
    if value.low is None or value.high is None:
        return text
    is_difference = min(value.low, value.value) < 0 or (not unit and value.high < 0.05)
    style, between = style if unit or is_difference else ".2f", " to " if is_difference else "-"
    return f"{text} ({scale * value.low:{style}}{between}{scale * value.high:{style}})"
