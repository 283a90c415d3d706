"""The one configuration schema: the YAML file, the ROS parameters and the reference page."""

import os
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from metatoken_node.errors import MetaTokenError
from metatoken_node.region_config import OwnRegions, RegionChoice, names_in
from metatoken_node.system.documents import Document, read_yaml, validated
from metatoken_node.system.fields import AnyCase, Name, Number, Share
from metatoken_node.types import SOURCES, SourceName, Thresholds


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    """A relative path in a file starts from that file's folder."""
    return (info.context / path.expanduser()).absolute() if info.context else path.expanduser()


_UserPath = Annotated[Path, AfterValidator(_beside_file)]
_Topic = Annotated[str, StringConstraints(pattern=r"^/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$")]
LOWEST_HORIZON = 0.85
"""Any lower in the frame, and the close regions would have no rows left."""
Horizon = Annotated[float, Field(gt=0, le=LOWEST_HORIZON), Number]
FrameRate = Annotated[float, Field(ge=0.001, le=1000), Number]
Pitch = Annotated[float, Field(ge=-45, le=45), Number]
Height = Annotated[float, Field(gt=0, le=10), Number]
Provider = Literal["cpu", "cuda", "tensorrt"]
Precision = Literal["int8", "fp16", "fp32"]
Decoding = Literal["greedy", "nucleus", "beam"]
MOST_THINGS = 16
_USUAL_DEADLINE_S = 3.0
_Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120)]
_OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)
_Class = Annotated[
    str,
    StringConstraints(strip_whitespace=True, to_lower=True, min_length=1),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
]
_Classes = Annotated[tuple[_Class, ...], Field(min_length=1), _OneOrMany]
_Size = Annotated[
    tuple[Annotated[int, Field(ge=1, le=65536), Number], ...],
    Field(min_length=2, max_length=2),
    BeforeValidator(lambda value: value.lower().split("x") if isinstance(value, str) else value),
]
_Sources = Annotated[
    tuple[Annotated[SourceName, AnyCase], ...],
    Field(min_length=1),
    _OneOrMany,
    AfterValidator(lambda names: tuple(sorted(set(names)))),
]


class CameraConfig(Document):
    horizon: Horizon | None = Field(
        None,
        description="The horizon's row in the upright picture, as a fraction of its height from "
        "the top. It overrides `pitch_deg`.",
    )
    pitch_deg: Pitch | None = Field(
        None,
        description="How far the camera looks down. With `CameraInfo` or `calibration` it gives "
        "the horizon.",
    )
    height_m: Height | None = Field(None, description="The camera's height above the road.")
    calibration: _UserPath | None = Field(
        None,
        description="A file of ROS, OpenCV, Kalibr, KITTI or Waymo, in place of `CameraInfo`.",
    )
    hfov_deg: Annotated[float, Field(ge=5, le=179), Number] | None = Field(
        None, description="The horizontal field of view, which stands in for a calibration."
    )
    rectified: bool = Field(False, description="The images have had lens distortion removed.")
    upside_down: bool = Field(False, description="The camera is mounted upside down.")
    bonnet: Annotated[float, Field(ge=0.3, le=1), Number] = Field(
        1.0,
        description="The row where the bonnet starts, measured like `horizon`. "
        "Nothing below it is watched.",
    )
    regions: RegionChoice = Field(
        "quadrants",
        description="`quadrants`, the paper's `grid` of 15, or up to 64 names, each with a "
        "[rectangle, polygon or corridor](replay.md#other-regions).",
    )
    extra_regions: OwnRegions | None = Field(
        None, description="Further regions of your own, beside those of `regions`."
    )
    bundle: _UserPath | None = Field(
        None, description="A calibration bundle; by default the one that ships for the preset."
    )
    topic: _Topic | None = Field(None, description="The image topic; by default `NAME/image_raw`.")
    compressed: bool | None = Field(
        None,
        description="The topic is expected to carry `CompressedImage`; by default, if it ends in "
        "`/compressed`. The detector changes to its publisher's type.",
    )
    info_topic: _Topic | None = Field(
        None, description="The `CameraInfo` topic; by default `camera_info` beside the images."
    )
    odometry_topic: _Topic | None = Field(
        None, description="A `nav_msgs/Odometry` topic that gives the vehicle's speed and yaw rate."
    )
    frame_id: str | None = Field(
        None, description="The images' frame, so that `points` can block the road before the first."
    )
    reliability: Annotated[Literal["best_effort", "reliable"], AnyCase] = Field(
        "best_effort", description="The subscriber's QoS. `best_effort` hears any publisher."
    )
    primary_topic: _Topic | None = Field(
        None, description="The boxes of the vehicle's own detector, which are then audited."
    )
    primary_classes: _Classes | None = Field(
        None, description="Its names or numbers for a pedestrian; by default the usual ones."
    )
    primary_threshold: Share = Field(0.25, description="Its boxes count from this score.")
    primary_size: _Size | None = Field(
        None, description="The width and height that its boxes refer to; by default the image's."
    )
    pedestrian_labels: _Classes | None = Field(
        None,
        description="The categories in COCO labels that are pedestrians; by default the usual.",
    )
    rois_topic: _Topic | None = Field(
        None, description="Where to publish pedestrians for Autoware's `rois` inputs, if at all."
    )

    @model_validator(mode="after")
    def _named_once(self) -> "CameraConfig":
        if twice := sorted({*names_in(self.regions)} & {*(self.extra_regions or ())}):
            raise ValueError(f"extra_regions: {twice[0]} is one of regions already")
        return self

    def __hash__(self) -> int:
        return hash(repr(self))  # pydantic's own cannot take a mapping of regions.

    def finds_horizon(self, lens: object = None) -> bool:
        """Whether these settings give a horizon, given the camera's own calibration or none."""
        is_calibrated = bool(lens or self.calibration or self.hfov_deg)
        return self.horizon is not None or (is_calibrated and self.pitch_deg is not None)


class ModelConfig(Document):
    preset: Annotated[str, AnyCase] = Field("smolvlm-256m", description="A preset in `models/`.")
    preset_file: _UserPath | None = Field(None, description="A preset of your own, in its place.")
    gguf: _UserPath | None = Field(
        None, description="A LLaVA-style GGUF model of your own, for the preset's template."
    )
    projector: _UserPath | None = Field(
        None, description="The `mmproj` file that goes with `gguf`."
    )
    folder: _UserPath | None = Field(
        None, description="A local copy of the model, used in place of the download."
    )
    prepared_only: bool = Field(
        False, description="Fail, rather than download or compile what `metatoken prepare` has not."
    )
    provider: Annotated[Literal["auto", Provider], AnyCase] = Field(
        "auto", description="Where both sources run. `auto` takes the fastest that loads."
    )
    precision: Annotated[Literal["auto", Precision], AnyCase] = Field(
        "auto",
        description="Of DETR and the vision encoder. `auto` is int8 on a CPU, and fp16 on a GPU.",
    )
    threads: Annotated[int, Field(ge=1, le=256), Number] | None = Field(
        None, description="Threads for inference; by default one a core, up to 8."
    )
    layout: Annotated[Literal["mosaic", "tiles"], AnyCase] = Field(
        "mosaic", description="`tiles` gives each region a whole tile, in four times the time."
    )
    merge_patches: bool = Field(
        True,
        description="Let alike patches share the encoder's work, which halves its time.",
    )
    prompt: str = Field(
        "Are there any people?",
        min_length=1,
        max_length=400,
        description="The yes/no question asked of each region.",
    )
    attention_layers: tuple[Annotated[int, Field(ge=0), Number], ...] = Field(
        (19, 21, 22),
        min_length=1,
        description="Decoder layers, from 0, whose attention and hidden states are exported.",
    )

    @field_validator("attention_layers")
    @classmethod
    def _in_order(cls, layers: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(layers)))

    @model_validator(mode="after")
    def _whole_pair(self) -> "ModelConfig":
        if bool(self.gguf) != bool(self.projector):
            raise ValueError("gguf and projector go together")
        return self

    @property
    def thread_count(self) -> int:
        return self.threads or min(len(os.sched_getaffinity(0)), 8)


class BoxesConfig(Document):
    preset: Annotated[str, AnyCase] = Field(
        "detr-resnet-50", description="The conventional detector: a preset in `models/boxes/`."
    )
    preset_file: _UserPath | None = Field(None, description="A preset of your own, in its place.")
    folder: _UserPath | None = Field(
        None, description="A local copy of the detector, used in place of the download."
    )


class ScheduleConfig(Document):
    vlm_rate_hz: FrameRate = Field(
        1.0,
        description="How often the language model looks, beside the box source. It looks up to "
        "twice as often at a doubtful region, and in ROS whenever there is time.",
    )
    vlm_deadline_s: Annotated[float, Field(ge=0, le=60), Number] | None = Field(
        None,
        description="How long after its frame a look counts; by default "
        f"{_USUAL_DEADLINE_S:g} s, or `filter.deadline_s` if that is longer.",
    )


class FilterConfig(Document):
    thv2: bool = Field(True, description="Hold a pedestrian whom the two previous votes saw.")
    plausibility: bool = Field(True, description="Confirm a weak yes against the previous frames.")
    vote_lifetime_s: Annotated[float, Field(gt=0, le=60), Number] = Field(
        3.0, description="Votes older than this no longer count."
    )
    top_speed_mps: Annotated[float, Field(ge=0, le=100), Number] = Field(
        20.0,
        description="The vehicle's speed, for plausibility and tracks, when no odometry gives it.",
    )
    frozen_after_s: Annotated[float, Field(ge=0, le=10), Number] = Field(
        0.2, description="A picture repeated for this long is a stuck camera."
    )
    deadline_s: Annotated[float, Field(gt=0, le=60), Number] = Field(
        _USUAL_DEADLINE_S,
        description="In ROS, how long after capture a verdict holds. Then all is unknown.",
    )
    far_clear_below: Share | None = Field(
        None, description="Overrides the bundle's limit for `clear` in far regions."
    )
    far_yes_from: Share | None = Field(
        None, description="Overrides the probability from which a far region votes yes."
    )
    close_clear_below: Share | None = Field(None, description="Likewise in close regions.")
    close_yes_from: Share | None = Field(None, description="Likewise in close regions.")
    strong_from: Share | None = Field(
        None, description="Overrides the probability from which a yes needs no confirmation."
    )

    def thresholds(self, band: str, fitted: Thresholds) -> Thresholds:
        """The bundle's, with any overrides. `clear` and `strong` give way to `yes`."""
        own = (
            (self.far_clear_below, self.far_yes_from)
            if band == "far"
            else (self.close_clear_below, self.close_yes_from)
        )
        clear, yes, strong = (
            default if given is None else given
            for given, default in zip((*own, self.strong_from), astuple(fitted), strict=True)
        )
        return Thresholds(min(clear, yes), yes, max(strong, yes))


class WatchConfig(Document):
    things: Annotated[tuple[_Phrase, ...], Field(max_length=MOST_THINGS), _OneOrMany] | None = (
        Field(
            None,
            description=f"Up to {MOST_THINGS} more things to watch for, such as `a cyclist`, or "
            "whole yes/no questions that end in `?`.",
        )
    )
    rate_hz: FrameRate = Field(1.0, description="How often they are asked about, at most.")
    bundle: _UserPath | None = Field(None, description="A question bundle; by default the shipped.")


class DescribeConfig(Document):
    decoding: Annotated[Decoding, AnyCase] = Field("greedy", description="How the text is made.")
    correct: bool = Field(False, description="Also give the text without its doubted objects.")
    words: _UserPath | None = Field(
        None, description="A word list, such as CHAIR's, in place of `calibration/words.txt`."
    )
    bundle: _UserPath | None = Field(None, description="A caption bundle; by default the shipped.")
    clip: str | None = Field(
        None, description="A CLIP model's hub id or folder, for a bundle that reads CLIPScore."
    )


class DetectorConfig(Document):
    autostart: bool = Field(True, description="Configure and activate without a lifecycle manager.")
    inference_timeout_s: Annotated[float, Field(gt=0, le=600), Number] = Field(
        30.0,
        description="If one frame takes this long, the language model is started again, or the "
        "detector exits to be respawned.",
    )


class PlayerConfig(Document):
    recording: _UserPath | None = Field(None, description="The recording to publish.")
    topic: str | None = Field(
        None, description="Which image topic of a bag, or which Waymo camera, if there are several."
    )
    camera: Name | None = Field(
        None, description="The camera whose topics it is published on, if there are several."
    )
    lock_step: bool = Field(True, description="Wait for each frame's verdict before the next.")
    rate: Annotated[float, Field(ge=0.01, le=100), Number] = Field(
        1.0, description="Speed as a multiple of real time, when not in lock-step."
    )
    loop: bool = Field(False, description="Start again at the end.")
    fps: FrameRate | None = Field(None, description="Times frames that have no timestamps.")


class Config(Document):
    cameras: dict[Name, CameraConfig] = Field({"front": CameraConfig()}, min_length=1)
    sources: _Sources | None = Field(
        None,
        description="`boxes`, the conventional detector, and `vlm`, the language model. By default "
        "both, or the one that a camera's bundle was fitted for.",
    )
    model: ModelConfig = ModelConfig()
    boxes: BoxesConfig = BoxesConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    filter: FilterConfig = FilterConfig()
    watch: WatchConfig = WatchConfig()
    describe: DescribeConfig = DescribeConfig()
    detector: DetectorConfig = DetectorConfig()
    player: PlayerConfig = PlayerConfig()

    @model_validator(mode="before")
    @classmethod
    def _from_yaml(cls, content: Any) -> Any:
        """Unwrap a ROS parameter file, and drop sections that have every key commented out."""
        if isinstance(content, dict) and list(content) == ["/**"] and content["/**"]:
            content = content["/**"]
        if isinstance(content, dict) and list(content) == ["ros__parameters"]:
            content = content["ros__parameters"] or {}
        if not isinstance(content, dict):
            return content
        return {
            key: section
            for key, section in content.items()
            if key != "use_sim_time" and not (section is None and key in cls.model_fields)
        }

    @field_validator("cameras", mode="before")
    @classmethod
    def _bare_names(cls, cameras: Any) -> Any:
        if not isinstance(cameras, Mapping):
            return cameras
        return {name: {} if camera is None else camera for name, camera in cameras.items()}

    @model_validator(mode="after")
    def _can_watch(self) -> "Config":
        if self.watch.things and "vlm" not in (self.sources or SOURCES):
            raise ValueError("watch.things needs vlm among the sources")
        return self

    @classmethod
    def load(cls, path: str | Path) -> "Config":
        return read_yaml(cls, Path(path).expanduser())

    @classmethod
    def of(cls, given: "Config | str | os.PathLike[str] | None") -> "Config":
        """A config as it is, the one in a file, or the defaults."""
        if isinstance(given, str | os.PathLike):
            return cls.load(Path(given))
        return validated(cls, {} if given is None else given, "config")

    @property
    def vlm_deadline_s(self) -> float:
        given = self.schedule.vlm_deadline_s
        return max(self.filter.deadline_s, _USUAL_DEADLINE_S) if given is None else given

    def with_camera(self, name: str, camera: CameraConfig) -> "Config":
        """The same settings, for this camera alone."""
        return self.model_copy(update={"cameras": {name: camera}})

    def camera_name(self, name: str | None = None) -> str:
        """`name` if there is such a camera; without one, the only camera."""
        if name is None and len(self.cameras) == 1:
            return next(iter(self.cameras))
        if name is None or name not in self.cameras:
            problem = f"has no camera {name!r}" if name else "has several cameras"
            raise MetaTokenError(f"the config {problem}; choose one of {', '.join(self.cameras)}")
        return name

    def camera(self, name: str | None = None, **overrides: Any) -> CameraConfig:
        """One camera's settings, with those overrides that are not None."""
        given = {key: value for key, value in overrides.items() if value is not None}
        return validated(CameraConfig, dict(self.cameras[self.camera_name(name)]) | given, "camera")
