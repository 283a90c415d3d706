"""What Foxglove draws from a replay's bag: marks on the image, people in 3D, and a layout."""

import json
from pathlib import Path
from typing import Any

from metatoken_node.messages.bag_types import make
from metatoken_node.messages.topics import Topics, beside
from metatoken_node.outputs.drawing import BLACK, WHITE, Colour, corners_of
from metatoken_node.outputs.marks import STYLES, person_caption, shown_people, verdict_caption
from metatoken_node.types import Box, FrameResult, Region, State

ROAD = "metatoken_road"
"""On the ground below the camera: x ahead, y to the left, z up. No transform leads to it."""
_LINE_LOOP, _CYLINDER, _TEXT, _DELETE_ALL = 2, 3, 9, 3
_TALL_M, _WIDE_M = 1.7, 0.5


def annotations(stamp: Any, result: FrameResult, width_px: int) -> Any:
    unit_px = width_px / 640

    def colour(own: Colour, opacity: float = 1) -> Any:
        return make("foxglove_msgs/Color", **_channels(own, opacity))

    def outline(shape: Box | Region, own: Colour, width: int) -> Any:
        points = [make("foxglove_msgs/Point2", x=x, y=y) for x, y in corners_of(shape)]
        look = {"outline_color": colour(own), "thickness": width * unit_px}
        return make(
            "foxglove_msgs/PointsAnnotation",
            timestamp=stamp,
            type=_LINE_LOOP,
            points=points,
            **look,
        )

    def text(words: str, x: float, y: float, own: Colour) -> Any:
        look = {
            "text_color": colour(own),
            "background_color": colour(BLACK, 0.7),
            "font_size": 9 * unit_px,
        }
        position = make("foxglove_msgs/Point2", x=x, y=y)
        return make(
            "foxglove_msgs/TextAnnotation", timestamp=stamp, position=position, text=words, **look
        )

    points, texts = [], []
    for verdict in result.verdicts:
        style, box = STYLES[verdict.state], verdict.region.box
        points.append(outline(verdict.region, style.colour, style.width_px))
        texts.append(text(verdict_caption(verdict), box.left, box.top + 12 * unit_px, style.colour))
    for person in shown_people(result):
        points.append(outline(person.box, WHITE, 1))
        texts.append(text(person_caption(person), person.box.left, person.box.top, WHITE))
    return make("foxglove_msgs/ImageAnnotations", timestamp=stamp, points=points, texts=texts)


def markers(stamp: Any, result: FrameResult) -> Any:
    header = make("std_msgs/Header", stamp=stamp, frame_id=ROAD)
    found = [make("visualization_msgs/Marker", header=header, action=_DELETE_ALL)]

    def add(
        kind: int, place: tuple[float, ...], size: tuple[float, ...], own: Colour, text: str = ""
    ) -> None:
        position, scale = (
            make(f"geometry_msgs/{name}", **dict(zip("xyz", each, strict=True)))
            for name, each in (("Point", place), ("Vector3", size))
        )
        look = {
            "scale": scale,
            "color": make("std_msgs/ColorRGBA", **_channels(own, 1)),
            "text": text,
        }
        pose = make("geometry_msgs/Pose", position=position)
        found.append(
            make(
                "visualization_msgs/Marker",
                header=header,
                id=len(found),
                type=kind,
                pose=pose,
                **look,
            )
        )

    for person in shown_people(result):
        if place := person.position:
            body = _WIDE_M, _WIDE_M, _TALL_M
            add(_CYLINDER, (*place, _TALL_M / 2), body, STYLES[State.PEDESTRIAN].colour)
            add(_TEXT, (*place, _TALL_M + 0.4), (0, 0, 0.5), WHITE, person_caption(person))
    # An empty road must not read as a free one.
    if unknown := [each.region.name for each in result.verdicts if each.state is State.UNKNOWN]:
        add(
            _TEXT,
            (2, 0, 0),
            (0, 0, 0.5),
            STYLES[State.UNKNOWN].colour,
            f"unknown: {', '.join(unknown)}",
        )
    return make("visualization_msgs/MarkerArray", markers=found)


def write_layout(path: Path, topics: Topics) -> None:
    image, drawn, placed = (f"/{each.lstrip('/')}" for each in (topics.image, *own_topics(topics)))
    panels = {
        "Image!camera": {
            "imageMode": {"imageTopic": image, "annotations": {drawn: {"visible": True}}}
        },
        "3D!road": {
            "followTf": ROAD,
            "cameraState": {
                "distance": 30,
                "phi": 55,
                "thetaOffset": 90,
                "targetOffset": [12, 0, 0],
            },
            "topics": {placed: {"visible": True}},
            "layers": {
                "grid": {
                    "layerId": "foxglove.Grid",
                    "instanceId": "grid",
                    "size": 80,
                    "divisions": 16,
                }
            },
        },
    }
    split = {
        "first": "Image!camera",
        "second": "3D!road",
        "direction": "row",
        "splitPercentage": 65,
    }
    rest = {"globalVariables": {}, "userNodes": {}, "playbackConfig": {"speed": 1}}
    path.write_text(json.dumps({"configById": panels, "layout": split, **rest}, indent=2) + "\n")


def own_topics(topics: Topics) -> tuple[str, str]:
    """Of the annotations and of the markers."""
    return beside(topics.verdicts, "annotations"), beside(topics.verdicts, "markers")


def _channels(colour: Colour, opacity: float) -> dict[str, float]:
    return dict(zip("rgba", (*(each / 255 for each in colour), opacity), strict=True))
