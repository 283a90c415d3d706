"""Presets: all that is particular to one model, as data."""

from pydantic import Field

from metatoken_node.config import ModelConfig
from metatoken_node.runtime.store import Published, read_preset
from metatoken_node.shipped import MODELS
from metatoken_node.system.documents import Document, read_yaml


class Template(Document):
    """A prompt is: opening, before_image, the image, after_image, the question, closing."""

    opening: str
    before_image: str
    after_image: str
    closing: str

    def __str__(self) -> str:
        return (
            f"{self.opening}{self.before_image}{{image}}{self.after_image}{{prompt}}{self.closing}"
        )


class Preset(Published):
    pair: tuple[str, str] | None = None
    """The GGUF file and its projector, of a model that is published as such."""
    template: Template
    yes_words: tuple[str, ...]
    no_words: tuple[str, ...]
    patch_layers: tuple[int, ...] = ()
    merges: dict[int, int] = Field({})


def load_preset(config: ModelConfig) -> Preset:
    if config.preset_file:
        return read_yaml(Preset, config.preset_file)
    return read_preset(Preset, MODELS, config.preset, "model")
