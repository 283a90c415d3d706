"""Whether the camera can see a region at all: darkness, glare, blur, cover and pure noise."""

import cv2
import numpy as np

from metatoken_node.camera.mosaic import MOSAIC, resized
from metatoken_node.types import Pixels, Region

# A region is judged in upright strips, so that the edge of a cover does not count as scenery.
_STRIPS = 4
_MARGIN_PX = 4
# Grey levels of 255.
_DARK = 16
_GLARE = 235
# The far band always holds the horizon and what stands on it. The close one may be bare asphalt.
_LEAST_DETAIL = {"far": 2.0, "close": 0.8}
_LEAST_PEAK_DETAIL = 3.0
# Differences between these blurs give fine, middling and coarse detail. A street has much the same
# of each; a lens out of focus lacks the finer ones, and noise has little else.
_SIGMAS_PX = (0.7, 1.5, 4, 8)
_SOFT = 0.25
_BLURRED = 0.75
_NOISE = 1.35
_GRAIN = 1.3
_EVEN = 4.8
_CELL_PX = 96
_LEAST_CELL_DETAIL = 0.25
_GRAINY_SHARE = {"far": 0.5, "close": 1.0}


def is_blind(mosaic: Pixels, region: Region) -> bool:
    """Judged in the mosaic, where sizes mean the same for every camera."""
    tile = mosaic[MOSAIC.slots[region.name].window()]
    grey = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY).astype(np.float32)
    blurs = np.stack([cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in _SIGMAS_PX])
    soft = blurs[1]
    layers = np.concatenate([[soft], np.abs(np.diff(blurs, axis=0))])
    inside = slice(_MARGIN_PX, -_MARGIN_PX, 2)
    strips = np.stack(np.split(layers[:, inside, inside], _STRIPS, axis=-1), axis=1)
    ranked = np.sort(strips.reshape(*strips.shape[:2], -1))  # Quicker than np.percentile.
    brightest, fine, detail, coarse = ranked[..., round(0.99 * (ranked.shape[-1] - 1))]
    lost = (
        (brightest < _DARK)
        | (detail < _LEAST_DETAIL[region.band])
        | (fine < _SOFT * detail)
        | (detail < _BLURRED * coarse)
        | (fine > _NOISE * detail)
    )
    # Enlarging a small frame coarsens its noise, but the noise stays even, with no edge in it.
    is_grain = (detail > _GRAIN * coarse) & (detail < _EVEN * ranked[2, :, ranked.shape[-1] // 2])
    return bool(
        lost.mean() >= 0.5
        or is_grain.mean() >= _GRAINY_SHARE[region.band]
        or detail.max() < _LEAST_PEAK_DETAIL
        or _is_unlit_or_glaring(soft)
    )


def is_covered(crop: Pixels) -> bool:
    """For a cell, which a cover may hide while its region still sees. Bare road must pass."""
    grey = cv2.cvtColor(resized(crop, _CELL_PX, _CELL_PX), cv2.COLOR_RGB2GRAY).astype(np.float32)
    soft = cv2.GaussianBlur(grey, (0, 0), _SIGMAS_PX[1])
    detail = np.abs(soft - cv2.GaussianBlur(grey, (0, 0), _SIGMAS_PX[2]))
    return _is_unlit_or_glaring(soft) or bool(np.percentile(detail, 75) < _LEAST_CELL_DETAIL)


def _is_unlit_or_glaring(soft: np.ndarray) -> bool:
    return bool(np.mean(soft > _GLARE) > 0.5 or np.mean(soft < _DARK) > 0.9)
