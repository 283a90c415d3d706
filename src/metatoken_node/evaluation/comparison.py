"""A new bundle beside the one that it started from."""

from metatoken_node.camera.regions import BANDS
from metatoken_node.evaluation.figures import Outcomes, Table
from metatoken_node.training.calibration import Judged


def compare_bundles(before: Judged, after: Judged) -> Table:
    split = (
        "drive" if len(set(before.groups)) > 1 else "stretch of the one drive, which flatters it"
    )
    table = Table(
        "bundles", f"Before the filters over time. The new bundle is cross-validated by {split}."
    )
    for band in BANDS:
        for name, each in (("earlier", before), ("new", after)):
            outcomes = Outcomes(
                each.groups, each.truth, each.says_yes, each.is_clear, each.p_pedestrian
            )
            row = outcomes[each.bands == band].row()
            shown = "positives", "f1", "false_clear", "unknown", "calibration_error"
            table.rows[f"{band}, {name}"] = {column: row[column] for column in shown}
    return table
