"""Today's verdicts on a short clip, beside stored ones. `RESTORE=1` stores today's.

It runs in fp32 on unmerged patches, where processors differ by far less than the tolerances.
"""

import json
import os
from pathlib import Path

import pytest

from metatoken_node import Config, Detector
from metatoken_node.camera.overlap import iou
from metatoken_node.outputs.jsonl import json_line

STORED = Path(__file__).with_name("regression.jsonl")
EXACT = {"precision": "fp32", "provider": "cpu", "merge_patches": False}
TOLERANCE = 0.05


def test_a_clip_gives_the_stored_verdicts(streets):
    with Detector(Config(model=EXACT), horizon=0.5) as detector:
        results = [detector.detect(each, at * 2 * 10**8) for at, each in enumerate(streets[8:14])]
    lines = [json_line(at, each) for at, each in enumerate(results)]
    if os.environ.get("RESTORE"):
        STORED.write_text("".join(lines))
    for line, stored, result in zip(lines, STORED.read_text().splitlines(), results, strict=True):
        now, then = json.loads(line), json.loads(stored)
        for ours, theirs, verdict in zip(
            now["regions"], then["regions"], result.verdicts, strict=True
        ):
            assert (ours["name"], ours["box"]) == (theirs["name"], theirs["box"])
            assert ours["p_pedestrian"] == pytest.approx(theirs["p_pedestrian"], abs=TOLERANCE)
            bounds = vars(result.thresholds[verdict.region.name]).values()
            if all(abs((theirs["p_pedestrian"] or -1) - each) > TOLERANCE for each in bounds):
                assert (ours["state"], ours["reason"]) == (theirs["state"], theirs["reason"])
        for person in (each for each in then["pedestrians"] if each["score"] > 0.3):
            assert max(iou(person["box"], each["box"]) for each in now["pedestrians"]) > 0.9
