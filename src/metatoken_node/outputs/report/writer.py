"""The report, written clip by clip: memory stays flat, and a killed run leaves one that opens."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from metatoken_node.camera.labels import region_label
from metatoken_node.outputs.jsonl import frame_record
from metatoken_node.outputs.lines import LineFile
from metatoken_node.outputs.marks import shown_people
from metatoken_node.outputs.report import pictures
from metatoken_node.outputs.report.explanation import by_source, explained, leading_features
from metatoken_node.outputs.steps import Step
from metatoken_node.types import Box, FrameResult, Reason, Sighting, State, Verdict

_FRAMES_A_CLIP = 100
_SCRIPTS = "run", "picture", "cards", "timeline", "events", "page"
# As in run.js.
_REASONS = {None: " "} | {each: each.value[0] for each in Reason}


class ReportWriter:
    def __init__(self, path: Path, title: str, clips: Iterator[str], *parts: str) -> None:
        """`clips` gives the video of the frames written since it was last asked, if it has any.

        `parts` name further scripts, each with its style sheet, that add to the page.
        """
        self._file, self._clips = LineFile(path), clips
        self._summaries: list[list[Any]] = []
        self._details: list[dict[str, Any]] = []
        page = _asset("page.html")
        page += "".join(f"<style>\n{_asset(f'{each}.css')}</style>\n" for each in ("page", *parts))
        page += "".join(
            f"<script>\n{_asset(f'{each}.js')}</script>\n" for each in (*_SCRIPTS, *parts)
        )
        self._file.write(page)
        self.embed("title", title)

    def write(self, step: Step, result: FrameResult, **more: object) -> None:
        """`more` joins the frame's details, for a further script."""
        marks, shown = "".join(_mark(each, step) for each in result.verdicts), shown_people(result)
        states = "".join(verdict.state.value[0] for verdict in result.verdicts)
        states += "".join(map(_sighted, result.sightings))
        reasons = "".join(_REASONS[each.reason] for each in result.verdicts)
        people = [
            [
                each.track_id,
                round(each.score, 2),
                each.position and round(each.position.distance_m, 1),
            ]
            for each in shown
        ]
        self._summaries.append(
            [step.number, round(step.stamp_ns / 1e6), states, marks, reasons, people]
        )
        more["shown"] = [each.track_id for each in shown]
        self._details.append(_details(step, result) | more)
        if len(self._details) == _FRAMES_A_CLIP:
            self._end_clip()

    def finish(self, notices: Sequence[str]) -> None:
        """Without this, the page says that the run stopped early."""
        self._end_clip()
        self.embed("notices", list(notices))

    def close(self) -> None:
        try:
            self._end_clip()
        finally:
            self._file.close()

    def _end_clip(self) -> None:
        details, summaries, self._details, self._summaries = self._details, self._summaries, [], []
        if details:
            packed = base64.b64encode(gzip.compress(json.dumps(details).encode(), 6, mtime=0))
            self._file.write(f"{pictures.OPENING}{next(self._clips, '')}{pictures.CLOSING}")
            self.embed("details", packed.decode())
            names = [region["name"] for region in details[0]["regions"]]
            asked = max((each["sightings"] for each in details), key=len)
            names += [each["thing"] for each in asked]
            self.embed("summary", {"rows": names, "frames": summaries})

    def embed(self, kind: str, content: object) -> None:
        # With no "<" in it, no text of the user's can end the element.
        text = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
        self._file.write(f'<script type="application/json" class="{kind}">{text}</script>\n')


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _mark(verdict: Verdict, step: Step) -> str:
    """For a miss, `c` if it is clear and `m` if unknown; `f` a false alarm; `.` neither.

    A space if the region is not scored.
    """
    height_px = step.observation.size[1]
    is_labelled = step.labels is not None and height_px
    truth = region_label(verdict.region, step.labels or (), height_px) if is_labelled else None
    if truth is None:
        return " "
    if truth == (verdict.state is State.PEDESTRIAN):
        return "."
    return "f" if not truth else "c" if verdict.state is State.CLEAR else "m"


def _missed(verdict: Verdict, step: Step) -> list[Box]:
    labels = (step.labels or ()) if _mark(verdict, step) in "cm" else ()
    height_px = step.observation.size[1]
    return [each.box for each in labels if region_label(verdict.region, [each], height_px)]


def _sighted(sighting: Sighting) -> str:
    """`y` likely, `n` unlikely, `x` without a probability."""
    return "x" if sighting.p_present is None else "y" if sighting.p_present >= 0.5 else "n"


def _details(step: Step, result: FrameResult) -> dict[str, Any]:
    record = frame_record(step.number, result, step.problem)
    for region, verdict in zip(record["regions"], result.verdicts, strict=True):
        bounds = result.thresholds.get(verdict.region.name)
        region["why"] = explained(verdict, bounds, step.observation)
        region["sources"] = list(by_source(verdict, result, step.observation))
        region["features"], region["missed"] = leading_features(verdict), _missed(verdict, step)
    return record | {
        "size": step.observation.size,
        "unseen": step.observation.unseen,
        "labels": [
            [*(round(edge) for edge in each.box), each.category] for each in step.labels or ()
        ],
        # Sixteen levels are all that the eye needs, and they pack far smaller.
        "heat": [
            [region.box, levels.shape[1], (levels >> 4).tobytes().hex()[1::2]]
            for region, levels in step.observation.heat
        ],
    }
