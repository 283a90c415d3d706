"""The names of one camera's topics."""

import re
from dataclasses import dataclass, replace

from metatoken_node.config import CameraConfig

QUEUE = 10
"""Reliable and volatile: a verdict is never latched."""
_TRANSPORT = re.compile("(/ffmpeg|/foxglove)?(/compressed)?$")
_OUTPUTS = (
    "observations",
    "verdicts",
    "details",
    "detections",
    "points",
    "debug_image",
    "disagreements",
)


@dataclass(frozen=True)
class Topics:
    image: str
    is_compressed: bool
    info: str
    odometry: str
    observations: str
    verdicts: str
    details: str
    detections: str
    points: str
    debug_image: str
    disagreements: str

    @classmethod
    def of(cls, name: str, camera: CameraConfig) -> "Topics":
        image = camera.topic or f"{name}/image_raw"
        return cls(
            image,
            image.endswith("/compressed") if camera.compressed is None else camera.compressed,
            camera.info_topic or beside(image, "camera_info"),
            camera.odometry_topic or beside(image, "odometry"),
            *(f"metatoken/{name}/{output}" for output in _OUTPUTS),
        )

    @classmethod
    def raw(cls, name: str, camera: CameraConfig) -> "Topics":
        topics = cls.of(name, camera)
        return replace(topics, image=topics.image.removesuffix("/compressed"), is_compressed=False)

    @classmethod
    def compressed(cls, name: str, camera: CameraConfig) -> "Topics":
        topics = cls.raw(name, camera)
        return replace(topics, image=f"{topics.image}/compressed", is_compressed=True)


def beside(image_topic: str, name: str) -> str:
    """A topic in the camera's own namespace."""
    folder, slash, _ = _TRANSPORT.sub("", image_topic).rpartition("/")
    return f"{folder}{slash}{name}"
