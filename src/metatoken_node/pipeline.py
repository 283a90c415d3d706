"""Both stages for one camera: perception, which keeps no history, and filtering, which does."""

from pathlib import Path

from metatoken_node.config import Config
from metatoken_node.geometry.camera import Lens
from metatoken_node.geometry.cells import nothing_seen
from metatoken_node.perception import Perception
from metatoken_node.scoring.questions import Watchlist
from metatoken_node.temporal.clock import CallersClock
from metatoken_node.temporal.filtering import Filtering
from metatoken_node.temporal.pacing import Pacer
from metatoken_node.types import FrameResult, Motion, Pixels, Reason
from metatoken_node.vlm.model import VisionLanguageModel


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
    ) -> None:
        """`config` may be a file. `camera` picks one of its cameras, and `horizon` overrides its.

        `lens` is the camera's own calibration, such as a recording's.
        """
        self.config = config = Config.of(config)
        self.camera_name, self.camera = (
            config.camera_name(camera),
            config.camera(camera, horizon=horizon),
        )
        self.model = VisionLanguageModel(config.model)
        self.perception = Perception(
            self.model, self.camera, Watchlist.of(self.model, config.watch), self.camera_name
        )
        self._pacer, self._clock = Pacer(config.watch.rate_hz), CallersClock()
        self.filtering = Filtering(config.filter)
        self.lens = self.perception.lens or lens
        self.observation = nothing_seen(self.camera.regions)
        """Of the last frame."""

    def detect(self, image: Pixels, stamp_ns: int, motion: Motion | None = None) -> FrameResult:
        """`image` is RGB bytes, (height, width, 3), captured at `stamp_ns`."""
        stamp_ns = self._clock.checked(stamp_ns)
        watches = self._pacer.is_due(stamp_ns)
        self.observation = self.perception.observe(image, self.lens, motion, watches)
        return self.filtering.update(self.observation, stamp_ns)

    def lose_frame(self, stamp_ns: int) -> FrameResult:
        """The verdicts for a frame that could not be decoded: all unknown."""
        self.observation = self.observation.voided(Reason.FAULT)
        return self.filtering.update(self.observation, self._clock.checked(stamp_ns))

    def close(self) -> None:
        self.model.close()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
