"""The two stages: perception, which keeps no history, and filtering, which does."""

from typing import Any

import numpy as np
from scipy.special import expit

from metatoken_node.config import CameraConfig, Config
from metatoken_node.errors import MetaTokenError
from metatoken_node.geometry.camera import Lens, frame_camera
from metatoken_node.geometry.mosaic import PATCH_PX, SLOTS, compose
from metatoken_node.geometry.regions import NOTHING_SEEN, Framing, check_frame_size
from metatoken_node.recordings.calibration import configured_lens
from metatoken_node.scoring.bundle import Binding, Bundle, shipped_bundle
from metatoken_node.scoring.scorer import Scorer
from metatoken_node.scoring.visibility import is_blind
from metatoken_node.temporal.filtering import Filtering
from metatoken_node.temporal.frozen import fingerprint
from metatoken_node.types import FrameResult, HeatMap, Motion, Observation, Pixels, Reason
from metatoken_node.vlm.model import VisionLanguageModel


class Perception:
    """Turns one camera's frames into observations."""

    def __init__(self, model: VisionLanguageModel, camera: CameraConfig) -> None:
        bundle = Bundle.load(
            camera.bundle or shipped_bundle(model.config.preset), Binding.of(model)
        )
        self._model, self._camera = model, camera
        self.lens = configured_lens(camera)
        self._scorer = Scorer(bundle, model)
        self._thresholds = bundle.manifest.thresholds

    def framing(self, image: Pixels, lens: Lens | None = None) -> Framing:
        """`lens` is the camera's own calibration; a configured file overrides it."""
        _check_image(image)
        return frame_camera(self._camera, self.lens or lens, image.shape[1], image.shape[0])

    def observe(self, image: Pixels, framing: Framing, motion: Motion | None = None) -> Observation:
        """`image` is RGB bytes, (height, width, 3)."""
        size = image.shape[1::-1]
        regions = framing.regions(*size)
        mosaic = compose(image, regions, framing.upside_down)
        scores, logits = self._scorer.score(self._model.ask(mosaic), framing.upright_regions(*size))
        for index, region in enumerate(regions):
            if is_blind(mosaic, region):
                scores[index] = Reason.BLIND
        heat, step = [], -1 if framing.upside_down else 1
        for region in regions:
            if logits is None:
                break
            levels = (expit(logits[SLOTS[region.name].window(PATCH_PX)]) * 255).astype(np.uint8)
            heat.append(HeatMap(region, levels[::step, ::step]))
        return Observation(
            regions,
            tuple(scores),
            fingerprint(image, regions),
            framing.horizon,
            self._thresholds,
            (size[0], size[1]),
            (),
            tuple(heat),
            motion,
        )


class Detector:
    """Both stages, for one camera.

    >>> with Detector(horizon=0.55) as detector:
    ...     result = detector.detect(rgb, stamp_ns)
    """

    def __init__(
        self,
        config: Config | None = None,
        camera: str | None = None,
        horizon: float | None = None,
        lens: Lens | None = None,
    ) -> None:
        """`camera` picks one of the config's cameras, and `horizon` overrides its horizon.

        `lens` is the camera's own calibration, such as a recording's.
        """
        self.config = config = config or Config()
        self.camera_name, self.camera = (
            config.camera_name(camera),
            config.camera(camera, horizon=horizon),
        )
        self.model = VisionLanguageModel(config.model)
        self._perception = Perception(self.model, self.camera)
        self._filtering = Filtering(config.filter)
        self.lens = self._perception.lens or lens
        self.observation = NOTHING_SEEN
        """Of the last frame."""

    def detect(self, image: Pixels, stamp_ns: int, motion: Motion | None = None) -> FrameResult:
        """`image` is RGB bytes, (height, width, 3), captured at `stamp_ns`."""
        framing = self._perception.framing(image, self.lens)
        self.observation = self._perception.observe(image, framing, motion)
        return self._filtering.update(self.observation, int(stamp_ns))

    def lose_frame(self, stamp_ns: int) -> FrameResult:
        """The verdicts for a frame that could not be decoded: all unknown."""
        self.observation = self.observation.voided(Reason.FAULT)
        return self._filtering.update(self.observation, int(stamp_ns))

    def close(self) -> None:
        self.model.close()

    def __enter__(self) -> "Detector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _check_image(image: Any) -> None:
    if not isinstance(image, np.ndarray):
        raise MetaTokenError(f"the image is a {type(image).__name__}, not a NumPy array")
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise MetaTokenError(
            f"the image is {image.dtype} {image.shape}, not RGB uint8 (height, width, 3)"
        )
    check_frame_size(image.shape[1], image.shape[0])
