"""A frame's verdicts and people, drawn over it."""

from metatoken_node.camera.mosaic import swapped
from metatoken_node.camera.regions import check_image
from metatoken_node.outputs.drawing import BLACK, WHITE, Canvas, corners_of
from metatoken_node.outputs.marks import (
    STYLES,
    is_likely,
    person_caption,
    shown_people,
    verdict_caption,
)
from metatoken_node.types import FrameResult, Observation, Pixels, State

WIDENED = "no horizon: crop widened"
_INSET_PX = 2


def draw(image: Pixels, result: FrameResult, *, bgr: bool = False) -> Pixels:
    """A copy of the image that gave `result`, with its regions, its people and a legend."""
    check_image(image)
    picture = draw_result(Canvas(swapped(image) if bgr else image, keeps_size=True), result)
    return swapped(picture) if bgr else picture


def draw_result(
    canvas: Canvas, result: FrameResult, seen: Observation | None = None, when: str = ""
) -> Pixels:
    """`seen` adds what a message of verdicts leaves out."""
    shapes, people = (
        {each.name: each for each in seen.regions} if seen else {},
        shown_people(result),
    )
    for box in seen.unseen if seen else ():
        canvas.hatch(box, STYLES[State.UNKNOWN].colour)
    regions = [shapes.get(each.region.name, each.region) for each in result.verdicts]
    for region, verdict in zip(regions, result.verdicts, strict=True):
        # Neighbours each keep a line of their own.
        shape = region if region.outline else region.box.grown(-_INSET_PX / canvas.scale)
        canvas.outline(corners_of(shape), *STYLES[verdict.state])
    for person in people:
        if is_likely(person):
            canvas.outline(corners_of(person.box.grown(2 / canvas.scale)), BLACK)
        canvas.outline(corners_of(person.box), WHITE, 2 if is_likely(person) else 1)
    _draw_legend(canvas, [when, WIDENED * (result.horizon is None)])
    for person in people:
        canvas.spare(person.box)
    for person in people:
        text, box = person_caption(person), person.box
        if not canvas.caption(text, box.left, box.top - 2, way=-1):
            canvas.caption(text, box.left, box.bottom + 2)
    for region, verdict in zip(regions, result.verdicts, strict=True):
        x, y = min(corners_of(region), key=lambda corner: corner[::-1])
        inset, colour = 2 * _INSET_PX / canvas.scale, STYLES[verdict.state].colour
        canvas.caption(verdict_caption(verdict), x + inset, y + inset, colour)
    return canvas.pixels


def _draw_legend(canvas: Canvas, notes: list[str]) -> None:
    x, gap = 0.0, 4 / canvas.scale
    entries = [(each, None) for each in notes if each]
    for text, style in (*entries, *((state.value, own) for state, own in STYLES.items())):
        if place := canvas.caption(text, x + gap, gap, style.colour if style else WHITE):
            x = place.right + gap
            if style:
                canvas.outline(corners_of(place), *style)
