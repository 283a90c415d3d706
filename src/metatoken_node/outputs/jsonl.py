"""A frame's result as a line of detections.jsonl."""

import json
from typing import Any

from metatoken_node.types import FrameResult


def json_line(frame: int, result: FrameResult, problem: str | None = None) -> str:
    return json.dumps(frame_record(frame, result, problem), allow_nan=False) + "\n"


def frame_record(frame: int, result: FrameResult, problem: str | None) -> dict[str, Any]:
    return {"frame": frame, "problem": problem, **result.to_dict()}
