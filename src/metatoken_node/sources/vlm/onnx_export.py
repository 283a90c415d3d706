"""Write a checkpoint's SigLIP encoder and projector as one ONNX graph.

Input `pixels` is RGB bytes, (tiles, 512, 512, 3). The other inputs are a `Network` for each tile,
so that a new bundle rebuilds no engine. Outputs are `tokens`, (tiles, 8, 8, decoder width);
`patches`, (tiles, 32, 32, encoder width x patch layers); and `guesses`, the network's outputs for
each patch.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from metatoken_node.config import Precision
from metatoken_node.runtime.graph import RUNTIME
from metatoken_node.runtime.layers import Layers
from metatoken_node.scoring.network import HIDDEN_UNITS
from metatoken_node.sources.vlm.checkpoint import Checkpoint
from metatoken_node.sources.vlm.patch_merging import Stream, merged
from metatoken_node.types import Floats

# The evidence head: one network for a pedestrian's presence, beside one for their four edges.
_HEAD_UNITS, _GUESSES = 2 * HIDDEN_UNITS, 5


def write_encoder(
    checkpoint: Checkpoint,
    path: Path,
    precision: Precision,
    patch_layers: Sequence[int],
    merges: Mapping[int, int],
    tiles: int,
) -> None:
    """`merges` gives the number of rows that are left from a layer on."""
    vision = checkpoint.architecture.vision_config
    side, grid = vision.image_size, vision.image_size // vision.patch_size
    graph = _EncoderGraph(checkpoint, precision, tiles)
    pixels = graph.input("pixels", TensorProto.UINT8, tiles, side, side, 3)
    stream = Stream(graph.embed(pixels), tiles, grid**2)
    taps = []
    for layer in range(vision.num_hidden_layers):
        before, name = f"encoder.layers.{layer}.layer_norm1", f"encoder.layers.{layer}"
        if layer in patch_layers:  # The output of that many layers, on a scale that suits a head.
            taps.append(graph.norm(stream.patches(graph), before))
        if layer in merges:
            stream = merged(graph, stream, graph.norm(stream.rows, before), merges[layer])
        normed = graph.norm(stream.rows, before)
        stream = stream.plus(graph, graph.attend(normed, stream.sizes, f"{name}.self_attn"))
        normed = graph.norm(stream.rows, f"{name}.layer_norm2")
        stream = stream.plus(graph, graph.feed_forward(normed, f"{name}.mlp"))
    tokens = graph.project(graph.norm(stream.patches(graph), "post_layernorm"))
    blocks, architecture = grid // checkpoint.architecture.scale_factor, checkpoint.architecture
    graph.output("tokens", tokens, tiles, blocks, blocks, architecture.text_config.hidden_size)
    patches, features = graph.op("Concat", *taps, axis=-1), len(taps) * vision.hidden_size
    graph.output("patches", patches, tiles, grid, grid, features)
    graph.output("guesses", graph.guess(patches, features), tiles, grid, grid, _GUESSES)
    onnx.save(graph.model, path, format="protobuf")


class _EncoderGraph(Layers):
    def __init__(self, checkpoint: Checkpoint, precision: Precision, tiles: int) -> None:
        super().__init__("encoder", precision)
        self._checkpoint = checkpoint
        self._vision = checkpoint.architecture.vision_config
        self._tiles = tiles

    def embed(self, pixels: str) -> str:
        pixels = self.cast(pixels)  # TensorRT cannot reshape bytes.
        pixels = self._blocks(pixels, self._vision.image_size, self._vision.patch_size)
        pixels = self.reshape(pixels, self._tiles, -1, 3 * self._vision.patch_size**2)
        pixels = self.op("Sub", self.op("Div", pixels, np.float32(127.5)), np.float32(1))
        kernel, bias = self._parameters("embeddings.patch_embedding")
        kernel = kernel.transpose(2, 3, 1, 0).reshape(-1, len(bias))
        positions = self._checkpoint.vision("embeddings.position_embedding.weight")
        return self.reshape(
            self.op("Add", self.product(pixels, kernel), positions + bias), -1, len(bias)
        )

    def norm(self, value: str, name: str) -> str:
        epsilon = self._vision.layer_norm_eps
        return self.op("LayerNormalization", value, *self._parameters(name), epsilon=epsilon)

    def attend(self, value: str, sizes: str | None, name: str) -> str:
        """A row draws as much attention as the `sizes` patches that it stands for."""
        qkv = [self.linear(value, *self._parameters(f"{name}.{part}_proj")) for part in "qkv"]
        heads, width = self._vision.num_attention_heads, self._vision.hidden_size
        mixed = self.attention(qkv, self._tiles, heads, width, sizes)
        return self.linear(mixed, *self._parameters(f"{name}.out_proj"))

    def feed_forward(self, value: str, name: str) -> str:
        hidden = self.linear(value, *self._parameters(f"{name}.fc1"))
        weight, bias = self._parameters(f"{name}.fc2")
        if not self.is_int8:
            return self.linear(self.op("Gelu", hidden, approximate="tanh"), weight, bias)
        hidden = self.op("FastGelu", hidden, domain=RUNTIME)
        # A few patches peak far above the rest here, and would set the 8-bit step for all.
        # Scaling each patch by its own peak keeps the precision. GELU is never below -0.17.
        peak = self.op("Max", self.op("ReduceMax", hidden, np.array([-1])), np.float32(1))
        product = self.linear(self.op("Div", hidden, peak), weight, np.zeros_like(bias))
        return self.op("Add", self.op("Mul", product, peak), bias)

    def project(self, patches: str) -> str:
        """Idefics3's pixel shuffle makes one token of each 4x4 block of patches."""
        grid = self._vision.image_size // self._vision.patch_size
        blocks = self._blocks(patches, grid, self._checkpoint.architecture.scale_factor)
        return self.product(blocks, self._checkpoint.projection().T)

    def guess(self, patches: str, features: int) -> str:
        def layer(value: str, name: str, inputs: int, outputs: int) -> str:
            weight = self.input(f"{name}_weight", TensorProto.FLOAT, self._tiles, inputs, outputs)
            bias = self.input(f"{name}_bias", TensorProto.FLOAT, self._tiles, 1, outputs)
            return self.op("Add", self.product(value, weight), bias)

        hidden = layer(
            self.reshape(patches, self._tiles, -1, features), "hidden", features, _HEAD_UNITS
        )
        return layer(self.op("Relu", hidden), "output", _HEAD_UNITS, _GUESSES)

    def _blocks(self, value: str, side: int, block: int) -> str:
        """Tiles of (side, side, channels) -> (blocks, block x block x channels)."""
        count = side // block
        split = self.reshape(value, self._tiles * count, block, count, -1)
        return self.reshape(
            self.op("Transpose", split, perm=[0, 2, 1, 3]), self._tiles * count**2, -1
        )

    def _parameters(self, name: str) -> tuple[Floats, Floats]:
        return self._checkpoint.vision(f"{name}.weight"), self._checkpoint.vision(f"{name}.bias")
