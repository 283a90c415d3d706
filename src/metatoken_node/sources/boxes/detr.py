"""A DETR checkpoint as one ONNX graph, after "End-to-End Object Detection with Transformers".

Input `pixels` is RGB bytes, (1, height, width, 3). For each cell of the backbone's last map,
`places` is its position embedding, and `weights` is 1, or next to 0 where it is padding. Outputs
are `chances`, (queries, the preset's classes); `boxes`, (queries, 4): the centre and the sides, as
fractions of the part that is not padding; and `cells`, the earlier maps' means over each cell.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
from onnx import TensorProto
from pydantic import BaseModel

from metatoken_node.config import Precision
from metatoken_node.errors import MetaTokenError
from metatoken_node.runtime.layers import Layers
from metatoken_node.runtime.store import WEIGHTS, read_tensor
from metatoken_node.sources.boxes.presets import STRIDE_PX, BoxPreset
from metatoken_node.sources.boxes.resnet import ResNet
from metatoken_node.system.documents import read_json
from metatoken_node.types import Floats

_POOLED_CHANNELS = 256 + 512 + 1024
_BACKBONE = "model.backbone.conv_encoder.model."


class _Architecture(BaseModel):
    model_type: Literal["detr"]
    dilation: Literal[False]
    position_embedding_type: Literal["sine"]
    encoder_layers: int
    decoder_layers: int
    encoder_attention_heads: int
    id2label: dict[int, str]


def write_detr(folder: Path, preset: BoxPreset, precision: Precision, path: Path) -> None:
    onnx.save(DetrGraph(folder, preset, precision).model, path, format="protobuf")


class DetrGraph(Layers):
    def __init__(self, folder: Path, preset: BoxPreset, precision: Precision) -> None:
        super().__init__("detr", precision)
        self._folder, self._preset = folder, preset
        self._architecture = read_json(_Architecture, folder / "config.json")
        self.backbone = ResNet(self, lambda name: self._tensor(_BACKBONE + name), preset.ranges)
        self._queries = self._tensor("model.query_position_embeddings.weight")
        self._width, (width_px, height_px) = self._queries.shape[1], preset.input_size
        cells = height_px // STRIDE_PX, width_px // STRIDE_PX
        pixels = self.input("pixels", TensorProto.UINT8, 1, height_px, width_px, 3)
        places = self.input("places", TensorProto.FLOAT, *cells, self._width)
        self._places = self.reshape(places, -1, self._width)
        self._weights = self.input("weights", TensorProto.FLOAT, *cells)
        memory = self._encoded(pixels)
        pooled = self.op("Concat", *map(self.backbone.pooled, (1, 2, 3)), axis=-1)
        self.output("cells", pooled, *cells, _POOLED_CHANNELS)
        self._heads(self._decoded(memory))

    def _encoded(self, pixels: str) -> str:
        weight, bias = self._parameters("model.input_projection")
        features = self.backbone.features(pixels, self._preset.depths)
        memory = self.linear(self.reshape(features, -1, weight.shape[1]), weight[..., 0, 0], bias)
        for layer in range(self._architecture.encoder_layers):
            name, placed = f"model.encoder.layers.{layer}", self.op("Add", memory, self._places)
            memory = self._attended(
                memory, (placed, placed, memory), f"{name}.self_attn", self._weights
            )
            memory = self._fed_forward(memory, name)
        return memory

    def _decoded(self, memory: str) -> str:
        keys = self.op("Add", memory, self._places)
        objects = self.op("Identity", np.zeros_like(self._queries))
        for layer in range(self._architecture.decoder_layers):
            name, asking = f"model.decoder.layers.{layer}", self.op("Add", objects, self._queries)
            objects = self._attended(objects, (asking, asking, objects), f"{name}.self_attn", None)
            asking = self.op("Add", objects, self._queries)
            objects = self._attended(
                objects, (asking, keys, memory), f"{name}.encoder_attn", self._weights
            )
            objects = self._fed_forward(objects, name)
        return self._normed(objects, "model.decoder.layernorm")

    def _heads(self, objects: str) -> None:
        numbers = {name: number for number, name in self._architecture.id2label.items()}
        if unknown := [name for name in self._preset.classes if name not in numbers]:
            raise MetaTokenError(f"{self._folder}: the detector has no class {unknown[0]!r}")
        kept = [numbers[name] for name in self._preset.classes]
        chances = self.op("Softmax", self._exact(objects, "class_labels_classifier"))
        self.output(
            "chances", self.op("Gather", chances, kept, axis=1), len(self._queries), len(kept)
        )
        for layer, squash in enumerate(("Relu", "Relu", "Sigmoid")):
            objects = self.op(squash, self._exact(objects, f"bbox_predictor.layers.{layer}"))
        self.output("boxes", objects, len(self._queries), 4)

    def _attended(self, value: str, inputs: Sequence[str], name: str, weights: str | None) -> str:
        qkv = [
            self.linear(each, *self._parameters(f"{name}.{part}_proj"))
            for each, part in zip(inputs, "qkv", strict=True)
        ]
        heads = self._architecture.encoder_attention_heads
        mixed = self.attention(qkv, 1, heads, self._width, weights)
        update = self.linear(mixed, *self._parameters(f"{name}.out_proj"))
        return self._normed(self.op("Add", value, update), f"{name}_layer_norm")

    def _fed_forward(self, value: str, name: str) -> str:
        hidden = self.op("Relu", self.linear(value, *self._parameters(f"{name}.fc1")))
        update = self.linear(hidden, *self._parameters(f"{name}.fc2"))
        return self._normed(self.op("Add", value, update), f"{name}.final_layer_norm")

    def _exact(self, value: str, name: str) -> str:
        """The heads are small, and stay in fp32: a far pedestrian is a hundredth of the width."""
        weight, bias = self._parameters(name)
        return self.op("Add", self.op("MatMul", value, weight.T), bias)

    def _normed(self, value: str, name: str) -> str:
        return self.op("LayerNormalization", value, *self._parameters(name))

    def _parameters(self, name: str) -> tuple[Floats, Floats]:
        return self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _tensor(self, name: str) -> Floats:
        return read_tensor(self._folder / WEIGHTS, name)
