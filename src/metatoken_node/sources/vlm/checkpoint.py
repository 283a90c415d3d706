"""A model as its makers publish it: safetensors weights, a config and a tokenizer."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from metatoken_node.errors import MetaTokenError
from metatoken_node.runtime.store import WEIGHTS, read_tensor
from metatoken_node.system.documents import read_json
from metatoken_node.types import Floats


class _Transformer(BaseModel):
    hidden_size: int
    # transformers leaves a value out of config.json when it is the architecture's default.
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int


class _TextModel(_Transformer):
    num_key_value_heads: int
    max_position_embeddings: int
    rms_norm_eps: float
    rope_theta: float
    vocab_size: int


class _VisionModel(_Transformer):
    image_size: Literal[512]
    patch_size: Literal[16]
    layer_norm_eps: float = 1e-6


class Architecture(BaseModel):
    model_type: Literal["idefics3"]
    scale_factor: Literal[4]
    text_config: _TextModel
    vision_config: _VisionModel


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.architecture = read_json(Architecture, folder / "config.json")

    def tokenizer(self) -> Any:
        path = self._folder / "tokenizer.json"
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise MetaTokenError(f"{path}: not valid JSON: {error}") from None

    def tensor(self, name: str) -> Floats:
        return read_tensor(self._folder / WEIGHTS, name)

    def vision(self, name: str) -> Floats:
        return self.tensor(f"model.vision_model.{name}")

    def projection(self) -> Floats:
        return self.tensor("model.connector.modality_projection.proj.weight")

    def token_embeddings(self) -> Floats:
        return self.tensor("model.text_model.embed_tokens.weight")
