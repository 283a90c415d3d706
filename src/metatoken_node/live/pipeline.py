"""Views in as they come, and observations out as soon as the boxes allow."""

import time
from contextlib import ExitStack, closing
from typing import NamedTuple

from metatoken_node.camera.view import View
from metatoken_node.config import Config
from metatoken_node.live.apart import VlmApart
from metatoken_node.pipeline import Pipeline, read_bundles, sources_of, warm_up
from metatoken_node.sources.models import Models
from metatoken_node.types import Observation


class _Held(NamedTuple):
    view: View
    until_s: float


class LivePipeline:
    def __init__(self, config: Config, in_lock_step: bool = False) -> None:
        """In lock-step the frames do wait, so all runs in this process, as in a replay."""
        self._deadline_s = config.vlm_deadline_s
        self._held: dict[str, _Held] = {}
        self._stamps_ns: dict[str, int] = {}
        self.vlm: VlmApart | None = None
        sources, threads = sources_of(read_bundles(config)), config.model.thread_count
        with ExitStack() as owned:
            if "vlm" in sources and not in_lock_step:
                # Threads that wait on each other must not share a core with another model's.
                theirs = threads // 2 if "boxes" in sources else threads
                self.vlm = owned.enter_context(closing(VlmApart(_with_threads(config, theirs))))
                threads -= theirs
            models = owned.enter_context(closing(Models(_with_threads(config, threads))))
            self.pipeline = Pipeline(config, models, self.vlm)
            for source in self.pipeline.sources.values():
                if source is not self.vlm:
                    warm_up(source)
            self.close = owned.pop_all().close

    def wants(self, camera: str) -> bool:
        """Whether a source is free for this camera's next frame."""
        is_busy = camera in self._held or (self.vlm and self.vlm.is_looking_at(camera))
        return not is_busy or "boxes" in self.pipeline.fusions[camera].sources

    def offer(self, view: View, was_awaited: bool) -> None:
        """A view that we had to wait for shows that there is time for the language model."""
        self._collect()
        self.pipeline.gather(view, has_time=was_awaited and bool(self.vlm))
        fusion, last_ns = self.pipeline.fusions[view.camera], self._stamps_ns.get(view.camera)
        self._stamps_ns[view.camera] = view.stamp_ns
        if "boxes" not in fusion.sources:
            wait_s = float("inf")
        elif last_ns is None or not 0 <= view.stamp_ns - last_ns <= fusion.deadline_ns:
            wait_s = self._deadline_s  # No look at an earlier frame could count.
        else:
            wait_s = 0
        self._held[view.camera] = _Held(view, time.monotonic() + wait_s)

    def finished(self, camera: str, is_overtaken: bool = False) -> Observation | None:
        """Of the view last offered, once. When a newer frame has come, it waits no longer."""
        self._collect()
        if not (held := self._held.get(camera)):
            return None
        fusion = self.pipeline.fusions[camera]
        is_whole = len(fusion.evidence_on(held.view)) == len(fusion.sources)
        if not (is_whole or is_overtaken or time.monotonic() >= held.until_s):
            return None
        return self.pipeline.fuse(self._held.pop(camera).view)

    def forget(self) -> None:
        """The views that are still held."""
        self._held.clear()

    def _collect(self) -> None:
        if self.vlm:
            self.pipeline.add(self.vlm.observe([]))


def _with_threads(config: Config, threads: int) -> Config:
    model = config.model.model_copy(update={"threads": max(threads, 1)})
    return config.model_copy(update={"model": model})
