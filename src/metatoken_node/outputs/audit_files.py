"""An audit's folder: its disagreements, events, summary and report."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from metatoken_node.audit.events import Event, Events
from metatoken_node.audit.judging import Comparison
from metatoken_node.audit.summary import Summary, in_words
from metatoken_node.outputs import names
from metatoken_node.outputs.drawing import Canvas
from metatoken_node.outputs.lines import LineFile
from metatoken_node.outputs.report.crops import MOST_CROPS, Crops
from metatoken_node.outputs.report.pictures import ClipEncoder
from metatoken_node.outputs.report.writer import ReportWriter
from metatoken_node.outputs.steps import Step
from metatoken_node.types import Disagreement, FrameResult, Pixels

FORMAT_VERSION = 1


class AuditFiles:
    def __init__(self, folder: Path, title: str, frame_count: int | None) -> None:
        self._folder, self._clips = folder, ClipEncoder(frame_count)
        self._lines = LineFile(folder / names.DISAGREEMENTS)
        self._report = ReportWriter(folder / names.REPORT, title, self._clips.clips(), "audit")
        self._events, self._crops, self._summary = Events(), Crops(), Summary()
        self._states: list[str] = []

    def write(
        self,
        step: Step,
        result: FrameResult,
        image: Pixels | None,
        compared: Comparison | None,
        latency_s: float | None,
    ) -> None:
        """Nothing was `compared` if the primary gave no answer."""
        self._clips.add(
            Canvas(np.zeros((720, 1280, 3), np.uint8) if image is None else image).pixels
        )
        if not compared:
            self._summary.add_gap(step.stamp_ns)
            self._states.append("-")
            self._report.write(step, result)
            return
        self._summary.add(step.observation, compared, latency_s)
        records = []
        for found in compared.disagreements:
            event = self._events.add(found, step.number, step.stamp_ns, step.observation.size[1])
            if image is not None:
                self._crops.offer(event, found, image, compared.claims.people)
            records.append({"frame": step.number, "stamp_ns": step.stamp_ns, **_record(found)})
            self._lines.write(json.dumps(records[-1] | {"event": event.number}) + "\n")
        kinds = {each.kind for each in compared.disagreements}
        self._states.append("M" if "missed" in kinds else "G" if kinds else "a")
        theirs = compared.claims.people.round().tolist()
        self._report.write(step, result, primary=theirs, disagreements=records)

    def finish(self, about: dict[str, Any], notices: Sequence[str]) -> dict[str, Any]:
        """Gives the summary, which starts with `about`."""
        ranked = self._events.ranked()
        events = [_event_record(each, rank) for rank, each in enumerate(ranked, 1)]
        summary = {"format_version": FORMAT_VERSION, **about, **self._summary.record()}
        summary |= {"events": len(events), "notices": list(notices)}
        (self._folder / names.EVENTS).write_text(
            "".join(json.dumps(each) + "\n" for each in events)
        )
        (self._folder / names.SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
        shown = [
            record | {"crop": self._crops.of(event)}
            for record, event in zip(events, ranked[:MOST_CROPS], strict=False)
        ]
        worded, states = summary | {"lines": in_words(summary)}, "".join(self._states)
        self._report.finish(notices)
        self._report.embed("audit", {"summary": worded, "events": shown, "states": states})
        return summary

    def close(self) -> None:
        self._lines.close()
        self._report.close()


def _record(found: Disagreement) -> dict[str, Any]:
    return {
        "kind": found.kind,
        "box": [round(edge) for edge in found.box],
        "score": round(found.score, 4),
        "distance_m": found.position and round(found.position.distance_m, 2),
    }


def _event_record(event: Event, rank: int) -> dict[str, Any]:
    return {
        "rank": rank,
        "weight": round(event.weight, 4),
        "event": event.number,
        **{key: value for key, value in _record(event.best).items() if key != "distance_m"},
        "frame": event.best_frame,
        "first_frame": event.first_frame,
        "last_frame": event.last_frame,
        "frames": event.frames,
        "start_ns": event.start_ns,
        "end_ns": event.end_ns,
        "duration_s": round(event.duration_s, 3),
        "nearest_m": event.nearest_m and round(event.nearest_m, 2),
    }
