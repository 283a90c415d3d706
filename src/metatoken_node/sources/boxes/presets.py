"""Presets: all that is particular to one conventional detector, as data."""

from typing import Annotated

from pydantic import Field, PositiveInt, field_validator

from metatoken_node.config import BoxesConfig
from metatoken_node.runtime.store import Published, read_preset
from metatoken_node.shipped import MODELS
from metatoken_node.system.documents import read_yaml
from metatoken_node.types import PERSON

STRIDE_PX = 32
"""Of the backbone's last feature map."""
_Side = Annotated[int, Field(ge=64, le=2048, multiple_of=STRIDE_PX)]


class BoxPreset(Published):
    input_size: tuple[_Side, _Side]
    """Width and height."""
    depths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt]
    """The backbone's blocks in each stage."""
    classes: tuple[str, ...]
    """Those that are kept, by their names in the checkpoint."""
    ranges: dict[str, tuple[float, float]] = Field({})
    """The lowest and highest value after each convolution and block, for int8."""

    @field_validator("classes")
    @classmethod
    def _has_people(cls, classes: tuple[str, ...]) -> tuple[str, ...]:
        if PERSON not in classes:
            raise ValueError(f"should include {PERSON}")
        return classes


def load_box_preset(config: BoxesConfig) -> BoxPreset:
    if config.preset_file:
        return read_yaml(BoxPreset, config.preset_file)
    return read_preset(BoxPreset, MODELS / "boxes", config.preset, "boxes")
