"""The regions that a config may name: rectangles, polygons, and corridors on the road."""

import re
from collections.abc import Mapping
from itertools import combinations, pairwise, product
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from metatoken_node.system.documents import Document
from metatoken_node.system.fields import AnyCase, Name, Number, Share

MOST_REGIONS, MOST_CORNERS = 64, 64
GRID_ROWS, GRID_COLUMNS = ("far", "middle", "close"), 5
_Metres = Annotated[float, Field(ge=0, le=200), Number]


class Corridor(Document):
    """On a flat road, from the point below the camera and along its line of sight."""

    width_m: Annotated[float, Field(ge=0.2, le=50), Number]
    length_m: _Metres
    """To its far end."""
    start_m: _Metres = 0.0
    left_m: Annotated[float, Field(ge=-50, le=50), Number] = 0.0
    """Of its middle."""

    @model_validator(mode="after")
    def _has_length(self) -> "Corridor":
        if self.length_m <= self.start_m:
            raise ValueError("length_m should be more than start_m")
        return self


def _flat(value: Any) -> Any:
    """A ROS parameter can hold neither a list of pairs nor mixed numbers, but it can hold text."""
    if isinstance(value, str):
        return re.findall(r"[^\s,;()\[\]]+", value)
    are_pairs = isinstance(value, list | tuple) and all(
        isinstance(each, list | tuple) and len(each) == 2 for each in value
    )
    return [number for pair in value for number in pair] if are_pairs else value


def _outlined(numbers: tuple[float, ...]) -> tuple[float, ...]:
    if len(numbers) == 4 and numbers[0] < numbers[2] and numbers[1] < numbers[3]:
        return numbers
    if len(numbers) % 2 or not 3 <= len(numbers) // 2 <= MOST_CORNERS:
        raise ValueError(
            f"should be left, top, right, bottom, or x and y of 3 to {MOST_CORNERS} corners"
        )
    corners = list(map(complex, numbers[::2], numbers[1::2]))
    sides = list(pairwise([*corners, corners[0]]))
    if any(_parts(*one, *other) and _parts(*other, *one) for one, other in combinations(sides, 2)):
        raise ValueError("has sides that cross; give the corners in order round it")
    return numbers


def _parts(start: complex, end: complex, one: complex, other: complex) -> bool:
    """Whether the line from `start` to `end` has the two points on different sides."""
    turns = [((each - start) * (end - start).conjugate()).imag for each in (one, other)]
    return turns[0] * turns[1] < 0


def _form(value: Any) -> str:
    return "<keys>" if isinstance(value, Mapping | Corridor) else "<plain>"


Shape = Annotated[
    Annotated[tuple[Share, ...], BeforeValidator(_flat), AfterValidator(_outlined), Tag("<plain>")]
    | Annotated[Corridor, Tag("<keys>")],
    Discriminator(_form),
]
OwnRegions = Annotated[dict[Name, Shape], Field(min_length=1, max_length=MOST_REGIONS)]
RegionChoice = Annotated[
    Annotated[Literal["quadrants", "grid"], AnyCase, Tag("<plain>")]
    | Annotated[OwnRegions, Tag("<keys>")],
    Discriminator(_form),
]


def names_in(choice: RegionChoice) -> list[str]:
    if not isinstance(choice, str):
        return list(choice)
    parts = (
        product(GRID_ROWS, range(1, GRID_COLUMNS + 1))
        if choice == "grid"
        else product(("far", "close"), ("left", "right"))
    )
    return [f"{row}_{column}" for row, column in parts]
