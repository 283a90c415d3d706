"""The values that pass between stages."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]
Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]
Boxes = NDArray[np.float64]
"""(n, 4), as in `Box`."""
Answer = Literal["yes", "no"]
PERSON = "person"
CYCLIST = "cyclist"
OCCUPANT, ALOFT, RIDER = "occupant", "aloft", "rider"
"""Categories of people who are not walking: in a vehicle, too high up for the road, on a cycle."""
TOTALS = ("baseline", "boxes", "vlm")
"""What a score starts from, given the region's place and light, and what each source adds."""
_DIGITS = 4
SourceName = Literal["boxes", "vlm"]
SOURCES: tuple[SourceName, ...] = ("boxes", "vlm")


class Box(NamedTuple):
    """Pixel edges: `right` and `bottom` lie just outside the box."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    def overlap(self, other: "Box") -> float:
        """The area that two boxes share."""
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(width, 0) * max(height, 0)

    def grown(self, margin: float) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def turned(self, width_px: int, height_px: int) -> "Box":
        """The same box once its image is turned upside down."""
        return Box(
            width_px - self.right,
            height_px - self.bottom,
            width_px - self.left,
            height_px - self.top,
        )

    def window(self, cell_px: int = 1) -> tuple[slice, slice]:
        """The box's rows and columns in an image, or in a grid of square cells laid over it."""
        left, top, right, bottom = (round(edge / cell_px) for edge in self)
        return slice(top, bottom), slice(left, right)


class State(str, Enum):
    PEDESTRIAN = "pedestrian"
    CLEAR = "clear"
    UNKNOWN = "unknown"


class Reason(str, Enum):
    """Why a region is unknown."""

    DOUBTFUL = "doubtful"
    UNCONFIRMED = "unconfirmed"
    REFUSED = "refused"
    BLIND = "blind"
    STALE = "stale"
    FAULT = "fault"


@dataclass(frozen=True)
class Region:
    name: str
    band: str
    """`far` or `close`: regions in one band share thresholds, and are reported together."""
    box: Box
    """Around its outline, if it has one."""
    outline: tuple[tuple[int, int], ...] = ()
    """The corners of one that is no rectangle."""
    upside_down: bool = False
    """Whether feet are at the top of a box, which matters only with an outline."""

    def turned(self, width_px: int, height_px: int) -> "Region":
        """The same region once its image is turned upside down."""
        outline = tuple((width_px - x, height_px - y) for x, y in self.outline)
        box, upside_down = (
            self.box.turned(width_px, height_px),
            bool(outline) and not self.upside_down,
        )
        return Region(self.name, self.band, box, outline, upside_down)


@dataclass(frozen=True)
class Score:
    p_pedestrian: float
    answer: Answer | None
    """The language model's own; None if it gave none."""
    causes: tuple[tuple[str, float], ...] = field(default=(), compare=False)
    """In log-odds: the `TOTALS`, which add up to it, and then the features that moved it most."""
    unseen: Reason | None = None
    """Why the region cannot be clear, though one source could still report a pedestrian there."""

    @property
    def p_hallucination(self) -> float | None:
        """The probability that the answer is wrong, be it yes or no."""
        if not self.answer:
            return None
        return 1 - self.p_pedestrian if self.answer == "yes" else self.p_pedestrian


@dataclass(frozen=True)
class Thresholds:
    """Bounds on the probability of a pedestrian, for one band."""

    clear: float
    """Below this a region may be clear."""
    yes: float
    """From this on it votes yes."""
    strong: float
    """From this on it is reported without waiting for confirmation."""

    def __post_init__(self) -> None:
        if not 0 <= self.clear <= self.yes <= self.strong <= 1:
            raise ValueError("thresholds must rise from clear to yes to strong, within 0 to 1")


class Motion(NamedTuple):
    """The vehicle's own."""

    speed_mps: float
    yaw_rate_rps: float
    """In radians a second, to the left."""

    @classmethod
    def checked(cls, speed_mps: float, yaw_rate_rps: float) -> "Motion | None":
        is_known = math.isfinite(speed_mps) and math.isfinite(yaw_rate_rps)
        return cls(float(speed_mps), float(yaw_rate_rps)) if is_known else None


class Position(NamedTuple):
    """On the road, from the point below the camera, and along its line of sight."""

    ahead_m: float
    left_m: float

    @property
    def distance_m(self) -> float:
        return math.hypot(*self)


class Mounting(NamedTuple):
    pitch_rad: float
    """How far the camera looks down."""
    height_m: float
    upside_down: bool

    def axes(self) -> Numbers:
        """Rows are the optical frame's axes, as (ahead, left, up)."""
        sine, cosine, flip = (
            math.sin(self.pitch_rad),
            math.cos(self.pitch_rad),
            -1 if self.upside_down else 1,
        )
        return np.array([[0, -flip, 0], [-flip * sine, 0, -flip * cosine], [cosine, 0, -sine]])


class Pedestrian(NamedTuple):
    box: Box
    score: float
    track_id: int | None = None
    position: Position | None = None
    range_m: tuple[float, float] | None = None
    """The nearest and the farthest that they may be: a 90% interval."""
    velocity_mps: tuple[float, float] | None = None
    """Ahead and to the left, relative to the camera."""
    time_to_contact_s: float | None = None
    """Their distance over the speed at which it falls; None unless it surely does."""

    def to_dict(self) -> dict[str, Any]:
        position, contact_s = self.position, self.time_to_contact_s
        pairs = {"position_m": position, "range_m": self.range_m, "velocity_mps": self.velocity_mps}
        return {
            "box": [round(edge) for edge in self.box],
            "score": round(self.score, _DIGITS),
            "track_id": self.track_id,
            "distance_m": position and round(position.distance_m, 2),
            **{name: pair and [round(each, 2) for each in pair] for name, pair in pairs.items()},
            "time_to_contact_s": contact_s and round(contact_s, 2),
        }


class RoadObject(NamedTuple):
    """Something other than a pedestrian, with the conventional detector's own score."""

    category: str
    box: Box
    score: float


class Sighting(NamedTuple):
    """The answer about one of the further things that are watched for."""

    thing: str
    p_present: float | None
    reason: Reason | None = None
    """Why it has no probability."""


class HeatMap(NamedTuple):
    region: Region
    levels: Pixels
    """(rows, columns): how much each part of the region looks like a pedestrian, up to 255."""


@dataclass(frozen=True)
class Observation:
    """What the sources together made of one frame, before any filter."""

    regions: tuple[Region, ...]
    scores: tuple[Score | Reason, ...]
    """For each region its score, or the reason why it has none."""
    fingerprint: Pixels
    """A sparse sample of the frame's pixels, to tell a stuck camera by; empty if none."""
    horizon: float | None
    thresholds: Mapping[str, Thresholds]
    """By the regions' names, from the bundle that gave the scores."""
    size: tuple[int, int] = (0, 0)
    """The frame's width and height in pixels."""
    people: tuple[Pedestrian, ...] = ()
    """Candidates, before any filter."""
    heat: tuple[HeatMap, ...] = ()
    motion: Motion | None = None
    mounting: Mounting | None = None
    """None unless people can be placed on the road."""
    upside_down: bool = False
    sightings: tuple[Sighting, ...] = ()
    """Empty on a frame that they were not asked of."""
    settings: str = ""
    """Those that shaped it, as JSON."""
    box_source: SourceName = "vlm"
    """Whose boxes `people` are."""
    objects: tuple[RoadObject, ...] = ()
    faults: tuple[str, ...] = ()
    """A line for each source that failed on this frame."""
    unseen: tuple[Box, ...] = ()
    """Where the picture is so spoilt that someone could be hidden."""
    answer_age_ns: int = 0
    """How long before this frame the one was that the answers, heat and sightings are of."""

    @property
    def light(self) -> float:
        """The mean level of the watched rows, of 255; NaN for a frame that was lost."""
        return float(self.fingerprint.mean()) if self.fingerprint.size else math.nan

    def voided(self, reason: Reason) -> "Observation":
        """The same regions, with nothing seen in them."""
        nothing: dict[str, Any] = dict.fromkeys(
            ("people", "heat", "sightings", "objects", "faults", "unseen"), ()
        )
        scores = (reason,) * len(self.regions)
        nothing |= {"fingerprint": self.fingerprint[:0], "answer_age_ns": 0}
        return replace(self, scores=scores, **nothing)


@dataclass(frozen=True)
class Verdict:
    region: Region
    state: State
    reason: Reason | None
    score: Score | None
    changed_by: Literal["thv2", "plausibility", "box", "watchdog"] | None = None
    """The filter that overruled this frame's vote, if one did."""

    def to_dict(self, answer_stamp_ns: int) -> dict[str, Any]:
        score = self.score
        wrong = score.p_hallucination if score else None
        return {
            "name": self.region.name,
            "box": list(self.region.box),
            "outline": list(map(list, self.region.outline)) or None,
            "state": self.state.value,
            "reason": self.reason and self.reason.value,
            "p_pedestrian": score and round(score.p_pedestrian, _DIGITS),
            "answer": score and score.answer,
            "answer_stamp_ns": answer_stamp_ns if score and score.answer else None,
            "p_hallucination": wrong and round(wrong, _DIGITS),
            "changed_by": self.changed_by,
        }


@dataclass(frozen=True)
class FrameResult:
    stamp_ns: int
    verdicts: tuple[Verdict, ...]
    horizon: float | None
    """The horizon in use, or None if there was none and the crop was widened."""
    pedestrians: tuple[Pedestrian, ...] = ()
    thresholds: Mapping[str, Thresholds] = field(default_factory=dict, compare=False)
    """Those that the verdicts were judged by."""
    doubted: tuple[Pedestrian, ...] = field(default=(), compare=False)
    """Possible pedestrians in `unknown` regions."""
    sightings: tuple[Sighting, ...] = ()
    answer_age_ns: int = 0

    @property
    def answer_stamp_ns(self) -> int:
        """Of the frame that the answers and sightings are of."""
        return self.stamp_ns - self.answer_age_ns

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with the keys of a line of `detections.jsonl`."""
        return {
            "stamp_ns": self.stamp_ns,
            "horizon": self.horizon,
            "crop_widened": self.horizon is None,
            "regions": [each.to_dict(self.answer_stamp_ns) for each in self.verdicts],
            "pedestrians": [each.to_dict() for each in self.pedestrians],
            "sightings": [
                {"thing": thing, "p_present": p and round(p, _DIGITS), "reason": why and why.value}
                for thing, p, why in self.sightings
            ],
        }


class PrimaryBoxes(NamedTuple):
    """What the vehicle's own detector said of one frame, with a row for each box."""

    categories: tuple[str, ...]
    """In lower case. A class that has only a number has that, in digits."""
    boxes: Boxes
    scores: Numbers


class Disagreement(NamedTuple):
    kind: Literal["missed", "ghost"]
    box: Box
    """Ours if it was missed, and the primary's if it is a ghost."""
    score: float
    """How sure we are."""
    track_id: int
    """Ghosts are numbered apart from pedestrians."""
    position: Position | None = None
