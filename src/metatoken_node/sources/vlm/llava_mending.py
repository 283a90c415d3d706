"""LLaVA's CLIP encoder, made to compute in `mtmd` what it does in transformers.

llama.cpp puts the class token after the patches, but numbers positions and outputs as if it came
first (its issue 25814). It also leaves out a layer that the converter has already left out (25817).
"""

from pathlib import Path

import gguf
import numpy as np

from metatoken_node.sources.vlm.gguf_export import finish
from metatoken_node.types import Floats

_FEATURE_LAYER = "clip.vision.feature_layer"
# LLaVA-1.6 would slice the image, and we ask about one image a region.
_LEFT_OUT = ("GGUF.", "general.architecture", "general.alignment", "clip.vision.image_grid")


def write_mended(source: Path, path: Path) -> None:
    reader, writer = gguf.GGUFReader(source), gguf.GGUFWriter(path, "clip")
    for name, field in reader.fields.items():
        if not name.startswith(_LEFT_OUT):
            writer.add_key_value(name, field.contents(), *field.types)
    if _FEATURE_LAYER not in reader.fields:
        writer.add_array(_FEATURE_LAYER, [reader.fields["clip.vision.block_count"].contents()])
    for tensor in reader.tensors:
        is_positions = tensor.name == "v.position_embd.weight"
        data = np.roll(tensor.data, -1, axis=0) if is_positions else tensor.data
        writer.add_tensor(tensor.name, data, raw_dtype=tensor.tensor_type)
    finish(writer)


def mended_tokens(tokens: Floats) -> Floats:
    """The class token goes. The top left patch never comes out, so its neighbour stands in."""
    return np.vstack([tokens[:1], tokens[:-1]])
