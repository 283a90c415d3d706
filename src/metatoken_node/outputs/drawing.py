"""Verdicts and regions drawn over a frame."""

import math

import cv2
import numpy as np

from metatoken_node.camera.cells import chosen_regions
from metatoken_node.camera.ground import Ground
from metatoken_node.camera.lens import Lens, frame_camera, ground_curve, horizon_curve
from metatoken_node.camera.mosaic import resized
from metatoken_node.config import CameraConfig
from metatoken_node.types import Box, FrameResult, Observation, Pixels, Region, State, Verdict

Colour = tuple[int, int, int]

_LONGEST_SIDE_PX = 1280
_COLOURS: dict[State, Colour] = {
    State.PEDESTRIAN: (255, 40, 40),
    State.CLEAR: (60, 200, 120),
    State.UNKNOWN: (255, 190, 0),
}
_TINT = {State.PEDESTRIAN: 0.25, State.CLEAR: 0.0, State.UNKNOWN: 0.12}
_WHITE, _CYAN = (255, 255, 255), (0, 220, 255)
_GREY = (150, 150, 150)
_HATCH_PX = 12
_CAPTIONED_SCORE = 0.3
_DISTANCES_M = (5, 10, 20)
_WIDENED = "no horizon given: crop widened"


class Canvas:
    """A copy of a frame at viewing size, drawn on in the frame's own coordinates."""

    def __init__(self, image: Pixels) -> None:
        height, width = image.shape[:2]
        self._scale = min(_LONGEST_SIDE_PX / max(height, width), 1)
        # Video codecs want even sides.
        size = (max(int(side * self._scale) // 2, 1) * 2 for side in (width, height))
        self.pixels = resized(image, *size)
        self._font_scale = max(self.pixels.shape[1] / 2000, 0.36)

    def box(self, box: Box, caption: str, colour: Colour, tint: float = 0) -> None:
        left, top, right, bottom = (round(edge * self._scale) for edge in box)
        inside = self.pixels[top:bottom, left:right]
        if tint and inside.size:
            inside[:] = cv2.transform(
                inside, np.c_[np.eye(3) * (1 - tint), np.array(colour) * tint]
            )
        cv2.rectangle(self.pixels, (left + 1, top + 1), (right - 2, bottom - 2), colour, 2)
        self.text(caption, left + 3, top + 3, colour)

    def region(self, region: Region, caption: str, colour: Colour, tint: float = 0) -> None:
        if not region.outline:
            self.box(region.box, caption, colour, tint)
            return
        corners = np.round(np.multiply(region.outline, self._scale)).astype(np.int32)
        cv2.polylines(self.pixels, [corners], True, colour, 2, cv2.LINE_AA)
        left, top = corners.mean(axis=0).astype(int).tolist()
        self.text(caption, left, top, colour)

    def hatch(self, box: Box, colour: Colour) -> None:
        left, top, right, bottom = (round(edge * self._scale) for edge in box)
        inside = self.pixels[top:bottom, left:right]
        rows, columns = np.indices(inside.shape[:2])
        inside[(left + columns + top + rows) % _HATCH_PX < 2] = colour

    def mark(self, box: Box, caption: str) -> None:
        """A pedestrian: faint without a caption, which goes below, where it hides nobody."""
        left, top, right, bottom = (round(edge * self._scale) for edge in box)
        cv2.rectangle(
            self.pixels,
            (left, top),
            (right, bottom),
            _WHITE if caption else _GREY,
            1 + bool(caption),
        )
        if caption:
            self.text(caption, left, bottom + 2)

    def curve(self, points: np.ndarray, caption: str, colour: Colour) -> None:
        """`points` is (n, 2), as fractions of the frame's size."""
        visible = points[np.abs(points[:, 1] - 0.5) <= 0.5]
        if len(visible):
            pixels = np.round(visible * self.pixels.shape[1::-1]).astype(np.int32)
            cv2.polylines(self.pixels, [pixels], False, colour, 1, cv2.LINE_AA)
            left, top = pixels[len(pixels) * 5 // 6].tolist()
            self.text(caption, left, top, colour)

    def text(self, text: str, left: int = 0, top: int = 0, colour: Colour = _WHITE) -> None:
        font = cv2.FONT_HERSHEY_SIMPLEX, self._font_scale
        (width, height), descent = cv2.getTextSize(text, *font, 1)
        corner = left + width + 6, top + height + descent + 4
        cv2.rectangle(self.pixels, (left, top), corner, (0, 0, 0), cv2.FILLED)
        cv2.putText(self.pixels, text, (left + 3, top + height + 2), *font, colour, 1, cv2.LINE_AA)


def draw_result(canvas: Canvas, result: FrameResult, seen: Observation | None = None) -> Pixels:
    """`seen` adds what a message of verdicts leaves out."""
    shapes = {each.name: each for each in seen.regions} if seen else {}
    for box in seen.unseen if seen else ():
        canvas.hatch(box, _COLOURS[State.UNKNOWN])
    for verdict in result.verdicts:
        state = verdict.state
        region = shapes.get(verdict.region.name, verdict.region)
        canvas.region(region, _caption(verdict), _COLOURS[state], _TINT[state])
    for pedestrian in result.pedestrians:
        if pedestrian.track_id:
            distance = f" {pedestrian.position.distance_m:.0f} m" if pedestrian.position else ""
            is_likely = pedestrian.score >= _CAPTIONED_SCORE
            canvas.mark(pedestrian.box, f"#{pedestrian.track_id}{distance}" if is_likely else "")
    if result.horizon is None:
        canvas.text(_WIDENED)
    return canvas.pixels


def previewed(image: Pixels, camera: CameraConfig, lens: Lens | None) -> Pixels:
    """The upright frame with its horizon, its regions and, given a height, distances."""
    size = image.shape[1], image.shape[0]
    framing = frame_camera(camera, lens, *size)
    canvas = Canvas(image[::-1, ::-1] if camera.upside_down else image)
    ground = Ground.of(camera, lens, size)
    for region in chosen_regions(camera, framing.quadrants(*size), size[1], ground):
        canvas.region(region, region.name, _WHITE)
    if framing.horizon is None:
        canvas.text(_WIDENED)
    elif lens and camera.horizon is None:
        canvas.curve(horizon_curve(camera, lens.for_images(*size)), "horizon", _CYAN)
    else:
        canvas.curve(np.linspace((0, framing.horizon), (1, framing.horizon)), "horizon", _CYAN)
    if ground:
        pitch_rad, height_m, _ = ground.mounting
        pitched = camera.model_copy(update={"pitch_deg": math.degrees(pitch_rad)})
        for distance_m in _DISTANCES_M:
            ring = ground_curve(pitched, ground.lens, math.atan2(height_m, distance_m))
            canvas.curve(ring, f"{distance_m} m", _COLOURS[State.UNKNOWN])
    return canvas.pixels


def _caption(verdict: Verdict) -> str:
    words = [verdict.state.value]
    if verdict.score:
        words.append(f"p={verdict.score.p_pedestrian:.2f}")
    if note := verdict.reason.value if verdict.reason else verdict.changed_by:
        words.append(f"({note})")
    return " ".join(words)
