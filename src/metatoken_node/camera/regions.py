"""The horizon crop and its four regions."""

from dataclasses import dataclass, replace

import numpy as np

from metatoken_node.errors import MetaTokenError
from metatoken_node.types import Box, Observation, Reason, Region

# Fractions of the frame's height. Heads rise above the horizon, so the crop starts above it.
FAR_ABOVE_HORIZON = 0.15
FAR_BELOW_HORIZON = 0.12
_SHALLOWEST_BAND = 0.03
# With no horizon known, the far band covers every horizon in this range.
USUAL_HORIZONS = (0.40, 0.65)
BANDS = ("far", "close")
REGION_BANDS = {
    "far_left": "far",
    "far_right": "far",
    "close_left": "close",
    "close_right": "close",
}
NOTHING_SEEN = Observation(
    regions=tuple(Region(name, band, Box(0, 0, 0, 0)) for name, band in REGION_BANDS.items()),
    scores=(Reason.STALE,) * len(REGION_BANDS),
    fingerprint=np.empty(0, np.uint8),
    horizon=None,
    thresholds={},
)

SMALLEST_SIDE_PX = 64
LARGEST_SIDE_PX = 8192


def check_frame_limit(width_px: int, height_px: int) -> None:
    """For readers, before they allocate. Only the detector minds a frame that is too small."""
    if max(width_px, height_px) > LARGEST_SIDE_PX:
        check_frame_size(width_px, height_px)


def check_frame_size(width_px: int, height_px: int) -> None:
    if not all(SMALLEST_SIDE_PX <= side <= LARGEST_SIDE_PX for side in (width_px, height_px)):
        raise MetaTokenError(
            f"the frame is {width_px}x{height_px}; each side must be "
            f"{SMALLEST_SIDE_PX} to {LARGEST_SIDE_PX} pixels"
        )


@dataclass(frozen=True)
class Crop:
    """The watched rows of an upright frame."""

    size: tuple[int, int]
    """Of the whole frame: width and height in pixels."""
    horizon: float | None
    quadrants: tuple[Region, ...]

    @property
    def watched(self) -> Box:
        return Box(*self.quadrants[0].box[:2], *self.quadrants[-1].box[2:])

    def quadrant_holding(self, region: Region) -> int:
        """The index of the one that holds most of it."""
        return int(np.argmax([region.box.overlap(each.box) for each in self.quadrants]))


@dataclass(frozen=True)
class Framing:
    """How a camera sees the road. Rows are fractions of the upright picture's height."""

    horizon_rows: tuple[float, float] | None = None
    """The horizon's highest and lowest row, which differ where a lens bends it."""
    bonnet: float = 1.0
    upside_down: bool = False

    @classmethod
    def level(cls, horizon: float | None) -> "Framing":
        return cls(None if horizon is None else (horizon, horizon))

    @property
    def horizon(self) -> float | None:
        return sum(self.horizon_rows) / 2 if self.horizon_rows else None

    def shifted(self, rows: float) -> "Framing":
        """Down only so far as leaves some road above the bonnet."""
        highest, lowest = self.horizon_rows or USUAL_HORIZONS
        rows = min(rows, max(self.bonnet - 2.1 * _SHALLOWEST_BAND - lowest, 0))
        return replace(self, horizon_rows=(highest + rows, lowest + rows))

    def quadrants(self, width_px: int, height_px: int) -> tuple[Region, ...]:
        highest, lowest = self.horizon_rows or USUAL_HORIZONS
        if self.bonnet < (lowest if self.horizon_rows else highest) + 2 * _SHALLOWEST_BAND:
            raise MetaTokenError(
                f"bonnet {self.bonnet} leaves no road below the horizon at {lowest:.2f}"
            )
        seam_row = min(lowest + FAR_BELOW_HORIZON, self.bonnet - _SHALLOWEST_BAND)
        rows = max(highest - FAR_ABOVE_HORIZON, 0), seam_row, self.bonnet
        top, seam, bottom = (round(row * height_px) for row in rows)
        middle = width_px // 2
        boxes = (
            Box(0, top, middle, seam),
            Box(middle, top, width_px, seam),
            Box(0, seam, middle, bottom),
            Box(middle, seam, width_px, bottom),
        )
        return tuple(map(Region, REGION_BANDS.keys(), REGION_BANDS.values(), boxes))

    def crop(self, width_px: int, height_px: int) -> Crop:
        return Crop((width_px, height_px), self.horizon, self.quadrants(width_px, height_px))


def adjoin(one: Region, other: Region) -> bool:
    """Whether two regions are the same, or share an edge or a corner."""
    return one.box.grown(1).overlap(other.box) > 0


def check_image(image: object) -> None:
    if not isinstance(image, np.ndarray):
        raise MetaTokenError(f"the image is a {type(image).__name__}, not a NumPy array")
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise MetaTokenError(
            f"the image is {image.dtype} {image.shape}, not RGB uint8 (height, width, 3)"
        )
    check_frame_size(image.shape[1], image.shape[0])
