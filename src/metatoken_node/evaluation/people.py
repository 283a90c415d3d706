"""The tables that count people rather than regions: by size, at their feet, and as boxes."""

import io
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from metatoken_node.camera.labels import NEAR_HEIGHT, SMALLEST_HEIGHT, Label
from metatoken_node.camera.shapes import holds
from metatoken_node.config import FilterConfig
from metatoken_node.evaluation.figures import Indices, Row, Table, estimates, share
from metatoken_node.evaluation.regions import REFERENCE
from metatoken_node.evaluation.runs import Run, Seen
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.types import Box, FrameResult, Pedestrian, State

_SIZES = {
    SMALLEST_HEIGHT: "under 5% of the height",
    0.1: "5 to 10%",
    NEAR_HEIGHT: "10 to 20%",
    np.inf: "over 20%",
}
_Frame = tuple[str, Seen, FrameResult]


def people_table(runs: Sequence[Run], config: FilterConfig) -> Table:
    """Found: a region that holds them says `pedestrian`. False clear: all that do say `clear`."""
    groups: dict[str, list[tuple[str, float, float, float]]] = {
        name: [] for name in (*_SIZES.values(), "cyclists of 5% or more")
    }
    for drive, seen, result in _labelled(runs, config):
        for label in seen.labels or ():
            height = label.box.height / seen.observation.size[1]
            size = next(name for tallest, name in _SIZES.items() if height <= tallest)
            if label.is_cyclist and height >= SMALLEST_HEIGHT:
                groups["cyclists of 5% or more"].append((drive, *_fate(label, seen, result)))
            elif label.is_pedestrian:
                groups[size].append((drive, *_fate(label, seen, result)))
            if label.is_pedestrian and height > NEAR_HEIGHT:
                for way, observation in zip(("high", "low"), seen.misframed, strict=False):
                    alone = Filtering(config).update(observation, seen.stamp_ns)
                    name = f"over 20%, horizon too {way}"
                    groups.setdefault(name, []).append((drive, *_fate(label, seen, alone)))
    table = Table(
        "people", "Labelled people, by size. The last columns are for the region under their feet."
    )
    for name, rows in groups.items():
        if rows:
            table.rows[name] = _fates(
                np.array([each[0] for each in rows]), np.array([each[1:] for each in rows])
            )
    return table


def box_table(runs: Sequence[Run], config: FilterConfig) -> Table:
    table = Table("boxes", "Boxes, for pedestrians of 5% of the frame's height or more.")
    datasets = dict.fromkeys(run.dataset for run in runs)
    for dataset in ["", *datasets] if len(datasets) > 1 else [""]:
        frames = list(_labelled([run for run in runs if dataset in ("", run.dataset)], config))
        found = {"detector": [result.pedestrians for *_, result in frames]}
        if any(seen.reference is not None for _, seen, _ in frames):
            found[REFERENCE] = [tuple(seen.reference or ()) for _, seen, _ in frames]
        for name, people in found.items() if frames else ():
            table.rows[f"{name}, {dataset}" if dataset else name] = _average_precision(
                frames, people
            )
    return table


def _labelled(runs: Sequence[Run], config: FilterConfig) -> Iterator[_Frame]:
    for run in runs:
        for seen, result in zip(run.frames, run.filtered(config), strict=True):
            if seen.labels is not None and any(seen.observation.size):
                yield run.drive, seen, result


def _fate(label: Label, seen: Seen, result: FrameResult) -> tuple[float, float, float]:
    """Found, called clear, and feet called clear. NaN where no region holds them, or their feet."""
    box = label.box
    row = box.top if seen.observation.upside_down else min(box.bottom, seen.observation.size[1]) - 1
    feet = Box(box.left + box.width / 2, row, box.left + box.width / 2 + 1e-3, row + 1e-3)
    held = [each.state for each in result.verdicts if holds(each.region, box)]
    under = [each.state for each in result.verdicts if each.region.box.overlap(feet)]
    return (
        State.PEDESTRIAN in held,
        set(held) == {State.CLEAR} if held else np.nan,
        State.CLEAR in under if under else np.nan,
    )


def _fates(drives: np.ndarray, fates: np.ndarray) -> Row:
    def measure(rows: Indices) -> dict[str, float]:
        sums, counts = np.nansum(fates[rows], axis=0), (~np.isnan(fates[rows])).sum(axis=0)
        return dict(
            zip(("recall", "false_clear", "feet_clear"), map(share, sums, counts), strict=True)
        )

    count: Row = {"people": len(drives)}
    return count | estimates(drives, measure) | {"feet_clear_count": int(np.nansum(fates[:, 2]))}


def _average_precision(frames: Sequence[_Frame], people: Sequence[Sequence[Pedestrian]]) -> Row:
    """By pycocotools. Smaller people, cyclists and crowds are ignored, and so are boxes on them."""
    truths, boxes = [], []
    for image, ((_, seen, _), found) in enumerate(zip(frames, people, strict=True)):
        least_px = SMALLEST_HEIGHT * seen.observation.size[1]
        for each in seen.labels or ():
            is_crowd = not (each.is_pedestrian or each.is_cyclist)
            is_scored = each.is_pedestrian and each.box.height >= least_px
            truths.append(_annotation(image, each.box, is_scored, iscrowd=is_crowd))
        boxes += [
            _annotation(image, each.box, each.box.height >= least_px, score=each.score)
            for each in found
        ]
    with redirect_stdout(io.StringIO()):
        scorer = COCOeval(_coco(truths, len(frames)), _coco(boxes, len(frames)), "bbox")
        scorer.params.iouThrs, scorer.params.maxDets = np.array([0.5]), [100]
        scorer.params.areaRng, scorer.params.areaRngLbl = [[0.5, 1.5]], ["scored"]
        scorer.evaluate()
        matches = scorer.evalImgs

        def measure(rows: Indices) -> dict[str, float]:
            scorer.evalImgs = [matches[row] for row in rows]
            scorer.params.imgIds = scorer._paramsEval.imgIds = list(range(len(rows)))
            scorer.accumulate()
            precision = scorer.eval["precision"].mean()
            return {"ap50": precision if precision >= 0 else np.nan}

        return estimates(np.array([drive for drive, *_ in frames]), measure)


def _annotation(image: int, box: Box, is_scored: bool, **fields: Any) -> dict[str, Any]:
    # COCO ignores whatever has an area out of range, so the area stands for `is_scored`.
    place = {
        "image_id": image,
        "category_id": 1,
        "bbox": [box.left, box.top, box.width, box.height],
    }
    return place | {"area": int(is_scored), **fields}


def _coco(annotations: Sequence[dict[str, Any]], images: int) -> Any:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(images)],
        "categories": [{"id": 1}],
        "annotations": [each | {"id": index} for index, each in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco
