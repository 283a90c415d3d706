"""One camera's frames in, verdicts out: the pipeline, and the filters that keep its history."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from metatoken_node.camera.cells import nothing_seen
from metatoken_node.camera.lens import Lens
from metatoken_node.camera.mosaic import swapped
from metatoken_node.camera.regions import check_image
from metatoken_node.camera.view import View
from metatoken_node.config import Config
from metatoken_node.errors import CorruptImageError, MetaTokenError, naming
from metatoken_node.fusion.clock import CallersClock
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.outputs.steps import Step
from metatoken_node.pipeline import Pipeline
from metatoken_node.recordings import Frame, Recording, Selection
from metatoken_node.sources.models import Models
from metatoken_node.system.files import as_text
from metatoken_node.types import FrameResult, Motion, Pixels, Reason

_log = logging.getLogger(__name__)


class Detector:
    """Turns one camera's frames into verdicts.

    >>> with Detector(horizon=0.55) as detector:
    ...     result = detector.detect(rgb, stamp_ns)
    """

    def __init__(
        self,
        config: Config | str | Path | None = None,
        camera: str | None = None,
        horizon: float | None = None,
        lens: Lens | None = None,
        models: Models | None = None,
    ) -> None:
        """`config` may be a file. `camera` picks one of its cameras, and `horizon` overrides its.

        `lens` is the camera's own calibration, such as a recording's. `models` are another
        detector's, to share.
        """
        given = Config.of(config)
        name = given.camera_name(camera)
        self.config = given.with_camera(name, given.camera(name, horizon=horizon))
        with ExitStack() as owned:
            self.models = models or owned.enter_context(closing(Models(self.config)))
            self.pipeline = Pipeline(self.config, self.models)
            self.close = owned.pop_all().close
        self.camera, self.fusion = self.pipeline.cameras[name], self.pipeline.fusions[name]
        self.camera.own_lens = lens
        self.filtering, self._clock = Filtering(self.config.filter), CallersClock()
        self.observation = nothing_seen(self.camera.config)
        """Of the last frame."""

    def detect(
        self, image: Pixels, stamp_ns: int, motion: Motion | None = None, *, bgr: bool = False
    ) -> FrameResult:
        """`image` is bytes, (height, width, 3), captured at `stamp_ns`: RGB, or OpenCV's `bgr`."""
        check_image(image)
        stamp_ns, image = self._clock.checked(stamp_ns), swapped(image) if bgr else image
        return self._judge(self.camera.view(image, stamp_ns, motion), stamp_ns)

    def lose_frame(self, stamp_ns: int) -> FrameResult:
        """The verdicts for a frame that could not be decoded: all unknown."""
        return self._judge(None, self._clock.checked(stamp_ns))

    def steps(
        self, recording: Recording, selection: Selection
    ) -> Iterator[tuple[Step, FrameResult]]:
        """Every chosen frame, whether or not it can be used."""
        has_worked, read_next = (
            False,
            partial(next, map(_decoded, selection.frames(recording)), None),
        )
        with ThreadPoolExecutor(1, "reader") as reader:
            upcoming = reader.submit(read_next)
            while decoded := upcoming.result():
                number, frame, image = decoded
                try:
                    if isinstance(image, MetaTokenError):
                        raise image
                    with naming(f"{recording.path}: frame {number}"):
                        view = self.camera.view(image, frame.stamp_ns, frame.motion)
                    problem, has_worked = None, True
                except MetaTokenError as error:
                    # A size, an encoding or a calibration that has never worked will not start to.
                    if not (has_worked or isinstance(error, CorruptImageError)):
                        raise
                    view, problem = None, as_text(str(error))
                    _log.warning("%s", problem)
                result = self._judge(view, frame.stamp_ns)
                # The next frame is read while this one is written. The models have every core.
                upcoming = reader.submit(read_next)
                problem = problem or "; ".join(self.observation.faults) or None
                seen = number, frame.stamp_ns, self.observation, frame.labels, problem
                yield Step(*seen, frame, view), result

    def _judge(self, view: View | None, stamp_ns: int) -> FrameResult:
        if view:
            self.observation = self.pipeline.observe(view)
        else:
            self.observation = self.observation.voided(Reason.FAULT)
        return self.filtering.update(self.observation, stamp_ns)

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _decoded(numbered: tuple[int, Frame]) -> tuple[int, Frame, Pixels | MetaTokenError]:
    try:
        return *numbered, numbered[1].read()
    except MetaTokenError as error:
        return *numbered, error.with_traceback(None)
