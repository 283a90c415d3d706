"""A frame's result as a line of detections.jsonl."""

import json
from typing import Any

from metatoken_node.types import FrameResult, Pedestrian, Verdict

_DIGITS = 4


def json_line(frame: int, result: FrameResult, problem: str | None = None) -> str:
    return json.dumps(frame_record(frame, result, problem), allow_nan=False) + "\n"


def frame_record(frame: int, result: FrameResult, problem: str | None) -> dict[str, Any]:
    return {
        "frame": frame,
        "stamp_ns": result.stamp_ns,
        "horizon": result.horizon,
        "crop_widened": result.horizon is None,
        "problem": problem,
        "regions": [_region(each, result.answer_stamp_ns) for each in result.verdicts],
        "pedestrians": list(map(_pedestrian, result.pedestrians)),
        "sightings": [
            each._replace(p_present=each.p_present and round(each.p_present, _DIGITS))._asdict()
            for each in result.sightings
        ],
    }


def _region(verdict: Verdict, answer_stamp_ns: int) -> dict[str, Any]:
    score = verdict.score
    wrong = score.p_hallucination if score else None
    return {
        "name": verdict.region.name,
        "box": verdict.region.box,
        "outline": verdict.region.outline or None,
        "state": verdict.state,
        "reason": verdict.reason,
        "p_pedestrian": score and round(score.p_pedestrian, _DIGITS),
        "answer": score and score.answer,
        "answer_stamp_ns": answer_stamp_ns if score and score.answer else None,
        "p_hallucination": wrong and round(wrong, _DIGITS),
        "changed_by": verdict.changed_by,
    }


def _pedestrian(pedestrian: Pedestrian) -> dict[str, Any]:
    position, velocity = pedestrian.position, pedestrian.velocity_mps
    contact_s = pedestrian.time_to_contact_s
    return {
        "box": [round(edge) for edge in pedestrian.box],
        "score": round(pedestrian.score, _DIGITS),
        "track_id": pedestrian.track_id,
        "distance_m": position and round(position.distance_m, 2),
        "position_m": position and [round(value, 2) for value in position],
        "range_m": pedestrian.range_m and [round(value, 2) for value in pedestrian.range_m],
        "velocity_mps": velocity and [round(value, 2) for value in velocity],
        "time_to_contact_s": contact_s and round(contact_s, 2),
    }
