"""One pass over labelled drives, keeping all that the tables need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from tqdm import tqdm

from metatoken_node.camera import cells
from metatoken_node.camera.cells import nothing_seen
from metatoken_node.camera.labels import NEAR_HEIGHT, Label
from metatoken_node.camera.view import View
from metatoken_node.camera.visibility import DARK_LEVEL
from metatoken_node.config import CameraConfig, Config, FilterConfig, WatchConfig
from metatoken_node.detector import Detector
from metatoken_node.errors import MetaTokenError
from metatoken_node.evaluation.recipes import Recipe
from metatoken_node.evaluation.schedules import OtherSchedules
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.fusion.reading import PARTS
from metatoken_node.outputs.steps import Step
from metatoken_node.recordings import Selection
from metatoken_node.sources.boxes.source import people_in
from metatoken_node.sources.evidence import Reply
from metatoken_node.sources.models import Models
from metatoken_node.training.labels import Drive
from metatoken_node.types import (
    FrameResult,
    Numbers,
    Observation,
    Pedestrian,
    Reason,
    Region,
)

FULL_IMAGE_EVERY = 5
"""The full image costs a pass of its own, so it is asked of one frame in so many."""


@dataclass(frozen=True)
class Seen:
    stamp_ns: int
    labels: tuple[Label, ...] | None
    observation: Observation
    grid: Observation
    parts: Mapping[str, Observation]
    """As scored by each source alone, by each part of the language model's features, and with a
    look that is always `FRESH` or always `LATE`."""
    answers: Sequence[tuple[Region, Numbers]] = ()
    whole_image: Numbers | None = None
    reference: Sequence[Pedestrian] | None = None
    misframed: Sequence[Observation] = ()
    """With the horizon too high and too low."""
    is_dark: bool = False
    number: int = 0
    saved: FrameResult | None = None
    """The verdicts of an earlier run, which stand whatever the filter's settings are."""


@dataclass(frozen=True)
class Run:
    drive: str
    dataset: str
    frames: Sequence[Seen]
    _results: dict[object, list[FrameResult]] = field(default_factory=dict, init=False)

    def filtered(self, config: FilterConfig, part: str | None = None) -> list[FrameResult]:
        if (config, part) not in self._results:
            filtering = Filtering(config)
            self._results[config, part] = [
                each.saved
                or filtering.update(each.parts.get(part or "", each.observation), each.stamp_ns)
                for each in self.frames
            ]
        return self._results[config, part]


@dataclass(frozen=True)
class Runner:
    config: Config
    models: Models
    paper: Recipe | None = None
    with_reference: bool = False
    horizon_error: float | None = None

    def run(self, drives: Sequence[Drive], selection: Selection) -> list[Run]:
        runs = []
        with tqdm(unit="frame", disable=None) as progress:
            for drive in drives:
                config = self.config.with_camera("front", drive.camera)
                config = config.model_copy(update={"watch": WatchConfig()})
                detector = Detector(config, lens=drive.lens, models=self.models)
                frames, others = list[Seen](), OtherSchedules(detector)
                for step, _ in detector.steps(drive.recording, selection):
                    frames.append(self._seen(detector, others, step, frames))
                    progress.update()
                runs.append(Run(drive.name, drive.dataset, frames))
        if not any(
            each.labels is not None and any(each.observation.size)
            for run in runs
            for each in run.frames
        ):
            raise MetaTokenError(
                f"{drives[0].recording.path}: no chosen frame is both labelled and readable"
            )
        return runs

    def _seen(
        self, detector: Detector, others: OtherSchedules, step: Step, before: Sequence[Seen]
    ) -> Seen:
        view, fusion = step.view, others.fresh
        if not view:
            grid = (
                before[-1].grid if before else nothing_seen(CameraConfig(regions="grid"))
            ).voided(Reason.FAULT)
            return Seen(step.stamp_ns, step.labels, step.observation, grid, {})
        names = [
            each
            for each in PARTS
            if each in fusion.bundle.trees and view.regions == view.crop.quadrants
        ]
        parts = others.observe(view)
        parts |= {name: fusion.observe(view, ["vlm"], name) for name in names}
        grid = detector.fusion.observe(replace(view, own_regions=cells.grid(view.crop.quadrants)))
        seen = Seen(step.stamp_ns, step.labels, step.observation, grid, parts)
        if step.labels is None:
            return seen
        far = [view.image[each.box.window()][::4, ::4].mean() for each in view.crop.quadrants[:2]]
        if (vlm := fusion.evidence_on(view).get("vlm")) and vlm.replies:
            ours = Recipe(self.models.vlm, fusion.bundle.manifest.answer_prior)
            seen = self._with_answers(seen, view, ours, vlm.replies, len(before))
        return replace(
            seen,
            reference=people_in(self.models.boxes, view) if self.with_reference else None,
            misframed=self._misframed(others, view, step.labels),
            is_dark=bool(np.mean(far) < DARK_LEVEL),
        )

    def _with_answers(
        self, seen: Seen, view: View, ours: Recipe, replies: Sequence[Reply], index: int
    ) -> Seen:
        answers = list(zip(view.crop.quadrants, map(ours.chances, replies), strict=True))
        asks_whole = index % FULL_IMAGE_EVERY == 0
        return replace(
            seen,
            answers=[
                (replace(region, box=view.as_recorded(region.box)), chances)
                for region, chances in (self.paper.below_horizon(view) if self.paper else answers)
            ],
            whole_image=(self.paper or ours).whole_image(view) if asks_whole else None,
        )

    def _misframed(
        self, others: OtherSchedules, view: View, labels: Sequence[Label]
    ) -> list[Observation]:
        least_px = NEAR_HEIGHT * len(view.image)
        is_near = any(each.is_pedestrian and each.box.height > least_px for each in labels)
        shifts = (-self.horizon_error, self.horizon_error) if self.horizon_error and is_near else ()
        views = (replace(view, framing=view.framing.shifted(each)) for each in shifts)
        return list(map(others.afresh, views))
