"""A camera's settings, drawn over a frame."""

import math

import numpy as np

from metatoken_node.camera.cells import chosen_regions
from metatoken_node.camera.ground import Ground
from metatoken_node.camera.lens import Lens, frame_camera, ground_curve, horizon_curve
from metatoken_node.config import CameraConfig
from metatoken_node.outputs.annotation import WIDENED
from metatoken_node.outputs.drawing import WHITE, Canvas, corners_of
from metatoken_node.types import Pixels

_CYAN, _YELLOW = (0, 220, 255), (255, 190, 0)
_DISTANCES_M = (5, 10, 20)


def previewed(image: Pixels, camera: CameraConfig, lens: Lens | None) -> Pixels:
    """The upright frame with its horizon, its regions and, given a height, distances."""
    size = image.shape[1], image.shape[0]
    framing, ground = frame_camera(camera, lens, *size), Ground.of(camera, lens, size)
    canvas = Canvas(image[::-1, ::-1] if camera.upside_down else image)
    for region in chosen_regions(camera, framing.quadrants(*size), size[1], ground):
        canvas.outline(corners := corners_of(region), WHITE, 2)
        canvas.caption(region.name, *min(corners, key=lambda corner: corner[::-1]))
    if framing.horizon is None:
        canvas.caption(WIDENED, 0, 0)
    elif lens and camera.horizon is None:
        canvas.curve(horizon_curve(camera, lens.for_images(*size)), "horizon", _CYAN)
    else:
        canvas.curve(np.linspace((0, framing.horizon), (1, framing.horizon)), "horizon", _CYAN)
    if framing.bonnet < 1:
        canvas.curve(np.linspace((0, framing.bonnet), (1, framing.bonnet)), "bonnet", _CYAN)
    if ground:
        pitch_rad, height_m, _ = ground.mounting
        pitched = camera.model_copy(update={"pitch_deg": math.degrees(pitch_rad)})
        for distance_m in _DISTANCES_M:
            ring = ground_curve(pitched, ground.lens, math.atan2(height_m, distance_m))
            canvas.curve(ring, f"{distance_m} m", _YELLOW)
    return canvas.pixels
