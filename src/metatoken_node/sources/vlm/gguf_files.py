"""What we read ourselves from GGUF files that others made."""

from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np

from metatoken_node.errors import MetaTokenError
from metatoken_node.types import Floats


@dataclass(frozen=True)
class ProjectorFile:
    kind: str
    side_px: int
    most_tokens: int
    """Of one image."""
    is_llava: bool
    """Whether it is a CLIP encoder that gives a token for each patch."""

    @classmethod
    def read(cls, path: Path) -> "ProjectorFile":
        reader = _opened(path)
        fields = {name: field.contents() for name, field in reader.fields.items()}
        if not (side_px := fields.get("clip.vision.image_size")):
            raise MetaTokenError(f"{path}: not a vision projector, often named mmproj")
        step_px = fields.get("clip.vision.patch_size", 14)
        step_px *= fields.get("clip.vision.projector.scale_factor", 1)
        kind = fields.get("clip.projector_type") or fields.get("clip.vision.projector_type", "mlp")
        has_class = any(each.name == "v.class_embd" for each in reader.tensors)
        return cls(kind, side_px, (side_px // step_px) ** 2, has_class and kind.startswith("mlp"))


def token_embeddings(path: Path) -> Floats:
    for tensor in _opened(path).tensors:
        if tensor.name == "token_embd.weight":
            return np.asarray(gguf.dequantize(tensor.data, tensor.tensor_type), np.float32)
    raise MetaTokenError(f"{path}: not a language model")


def _opened(path: Path) -> gguf.GGUFReader:
    try:
        return gguf.GGUFReader(path)
    except (ValueError, IndexError, KeyError) as error:
        raise MetaTokenError(f"{path}: not a whole GGUF file ({error})") from None
