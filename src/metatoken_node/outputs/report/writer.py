"""The report, written clip by clip: memory stays flat, and a killed run leaves one that opens."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from metatoken_node.camera.labels import region_label
from metatoken_node.fusion.detections import is_nobody_walking
from metatoken_node.outputs.jsonl import frame_record
from metatoken_node.outputs.lines import LineFile
from metatoken_node.outputs.report import pictures
from metatoken_node.outputs.report.explanation import explained, feature_title
from metatoken_node.outputs.steps import Step
from metatoken_node.types import FrameResult, Sighting, State, Verdict

_FRAMES_A_CLIP = 100


class ReportWriter:
    def __init__(self, path: Path, title: str, clips: Iterator[str], *parts: str) -> None:
        """`clips` gives the video of the frames written since it was last asked, if it has any.

        `parts` name further scripts, each with its style sheet, that add to the page.
        """
        self._file, self._clips = LineFile(path), clips
        self._summaries: list[list[Any]] = []
        self._details: list[dict[str, Any]] = []
        page = (files(__package__) / "page.html").read_text(encoding="utf-8")
        for part in ("page", *parts):
            style, script = (
                (files(__package__) / f"{part}.{kind}").read_text(encoding="utf-8")
                for kind in ("css", "js")
            )
            page += f"<style>\n{style}</style>\n<script>\n{script}</script>\n"
        self._file.write(page)
        self.embed("title", title)

    def write(self, step: Step, result: FrameResult, **more: object) -> None:
        """`more` joins the frame's details, for a further script."""
        marks = [_mark(verdict, step) for verdict in result.verdicts]
        states = "".join(verdict.state.value[0] for verdict in result.verdicts)
        states += "".join(map(_sighted, result.sightings))
        self._summaries.append([step.number, round(step.stamp_ns / 1e6), states, "".join(marks)])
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


def _mark(verdict: Verdict, step: Step) -> str:
    """`m` a miss, `f` a false alarm, `.` neither, and a space if the region is not scored."""
    height_px = step.observation.size[1]
    is_labelled = step.labels is not None and height_px
    truth = region_label(verdict.region, step.labels or (), height_px) if is_labelled else None
    if truth is None:
        return " "
    return "." if truth == (verdict.state is State.PEDESTRIAN) else "m" if truth else "f"


def _sighted(sighting: Sighting) -> str:
    """`y` likely, `n` unlikely, `x` without a probability."""
    return "x" if sighting.p_present is None else "y" if sighting.p_present >= 0.5 else "n"


def _details(step: Step, result: FrameResult) -> dict[str, Any]:
    record = frame_record(step.number, result, step.problem)
    for region, verdict in zip(record["regions"], result.verdicts, strict=True):
        causes = verdict.score.causes if verdict.score else ()
        region["why"] = explained(
            verdict,
            result.thresholds.get(verdict.region.name),
            is_nobody_walking(verdict.region, step.observation),
        )
        region["causes"] = [[feature_title(name), round(value, 2)] for name, value in causes]
    return record | {
        "answer_age_s": round(result.answer_age_ns / 1e9, 2),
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
