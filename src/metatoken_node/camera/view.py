"""One frame as every source is shown it: upright, with its regions and what can be seen of them."""

import logging
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from metatoken_node.camera.cells import chosen_regions
from metatoken_node.camera.ground import Ground, why_no_distances
from metatoken_node.camera.lens import Lens, frame_camera
from metatoken_node.camera.mosaic import MOSAIC
from metatoken_node.camera.regions import Crop, Framing, check_image
from metatoken_node.camera.textures import textures
from metatoken_node.camera.visibility import Grid, is_blank
from metatoken_node.config import CameraConfig
from metatoken_node.types import Box, Floats, Motion, Pixels, Region

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class View:
    image: Pixels
    """Upright RGB, (height, width, 3). All that follows is in its pixels."""
    framing: Framing
    own_regions: tuple[Region, ...] = ()
    """In place of the quadrants."""
    camera: str = ""
    stamp_ns: int = 0
    ground: Ground | None = None
    motion: Motion | None = None

    @cached_property
    def recorded_image(self) -> Pixels:
        return _turned(self.image) if self.framing.upside_down else self.image

    @cached_property
    def crop(self) -> Crop:
        return self.framing.crop(self.image.shape[1], self.image.shape[0])

    @property
    def regions(self) -> tuple[Region, ...]:
        """Those that get a verdict."""
        return self.own_regions or self.crop.quadrants

    @cached_property
    def recorded_regions(self) -> tuple[Region, ...]:
        turned = (each.turned(*self.crop.size) for each in self.regions)
        return tuple(turned) if self.framing.upside_down else self.regions

    @cached_property
    def mosaic(self) -> Pixels:
        return MOSAIC.compose(self.image, self.crop.quadrants)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.crop)

    @cached_property
    def textures(self) -> Floats:
        """For each cell of the grid, with its depth below the horizon last."""
        own = textures(self.image[self.crop.watched.window()], *self.grid.shape)
        depths = np.broadcast_to(self.grid.depths[:, None], self.grid.shape)
        return np.dstack([own, depths.astype(np.float32)])

    @cached_property
    def blank(self) -> tuple[Region, ...]:
        """The quadrants that show nothing at all."""
        slots = MOSAIC.slots
        return tuple(
            each for each in self.crop.quadrants if is_blank(self.mosaic[slots[each.name].window()])
        )

    @cached_property
    def light(self) -> tuple[float, ...]:
        """Each quadrant's mean level, of 255."""
        return tuple(
            float(self.mosaic[slot.window()][::2, ::2].mean()) for slot in MOSAIC.slots.values()
        )

    def shows(self, region: Region) -> bool:
        """Whether there is anything in it for a model to judge."""
        return not any(each.box.overlap(region.box) for each in self.blank)

    def as_recorded(self, box: Box) -> Box:
        """In the pixels of the image as the camera gave it; and the other way round."""
        return box.turned(*self.crop.size) if self.framing.upside_down else box


class Camera:
    """Makes views of one camera's frames."""

    def __init__(self, name: str, config: CameraConfig, configured_lens: Lens | None) -> None:
        self.name, self.config, self._configured_lens = name, config, configured_lens
        self.own_lens: Lens | None = None
        """The calibration that the camera or its recording gives. A configured one overrides it."""
        self.no_distances: str | None = None
        """Why the last view had none, though the settings ask for them."""

    @property
    def lens(self) -> Lens | None:
        return self._configured_lens or self.own_lens

    def view(self, image: Pixels, stamp_ns: int, motion: Motion | None = None) -> View:
        """Refuses an image that does not suit the settings, before any model runs."""
        check_image(image)
        config, size = self.config, (image.shape[1], image.shape[0])
        framing, ground = frame_camera(config, self.lens, *size), Ground.of(config, self.lens, size)
        if (why := why_no_distances(config, self.lens, size)) and why != self.no_distances:
            _log.warning("%s", why)
        self.no_distances = why
        upright = _turned(image) if config.upside_down else image
        regions = _regions(config, framing, size, ground)
        return View(upright, framing, regions, self.name, stamp_ns, ground, motion)


@lru_cache(maxsize=64)
def _regions(
    config: CameraConfig, framing: Framing, size: tuple[int, int], ground: Ground | None
) -> tuple[Region, ...]:
    return chosen_regions(config, framing.quadrants(*size), size[1], ground)


def _turned(image: Pixels) -> Pixels:
    return np.asarray(cv2.flip(image, -1))
