"""A transformer's layers as ONNX operators, in each precision.

In int8 they are ONNX Runtime's own fused operators. In the others they are standard ones, which
TensorRT can take.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from metatoken_node.config import Precision
from metatoken_node.runtime.graph import RUNTIME, Graph
from metatoken_node.types import Floats

# AVX2 sums two byte products in 16 bits. With weights within +-64 that sum cannot saturate, so
# processors with and without VNNI compute the same thing.
_LARGEST_WEIGHT = 64


def quantized(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Levels, and the step of each output channel, which is the first axis."""
    rows = weight.reshape(len(weight), -1)
    step = np.maximum(np.abs(rows).max(axis=1), 1e-12) / _LARGEST_WEIGHT
    return np.round(rows / step[:, None]).astype(np.int8).reshape(weight.shape), step


class Layers(Graph):
    def __init__(self, name: str, precision: Precision) -> None:
        super().__init__(name)
        self.is_int8, self.is_fp16 = precision == "int8", precision == "fp16"

    def linear(self, value: str, weight: Floats, bias: Floats) -> str:
        """`weight` is (outputs, inputs)."""
        if not self.is_int8:
            return self.op("Add", self.product(value, weight.T), bias)
        levels, step = quantized(weight)
        return self.op("DynamicQuantizeMatMul", value, levels.T, step, "", bias, domain=RUNTIME)

    def product(self, left: str, right: str | Floats) -> str:
        """Only products are in fp16. Layer norms square their input, and would overflow."""
        if not self.is_fp16:
            return self.op("MatMul", left, right)
        halves = (
            self.cast(each, TensorProto.FLOAT16)
            if isinstance(each, str)
            else each.astype(np.float16)
            for each in (left, right)
        )
        return self.cast(self.op("MatMul", *halves))

    def attention(
        self, qkv: Sequence[str], batch: int, heads: int, width: int, sizes: str | None = None
    ) -> str:
        """Queries, keys and values of (rows, width) -> (rows, width).

        A key draws as much attention as `sizes` copies of it would.
        """
        mix = self._fused_attention if self.is_int8 else self._plain_attention
        return self.reshape(mix(qkv, batch, heads, width // heads, sizes), -1, width)

    def _plain_attention(
        self, qkv: Sequence[str], batch: int, heads: int, depth: int, sizes: str | None
    ) -> str:
        query, key, values = (
            self.op("Transpose", self.reshape(part, batch, -1, heads, depth), perm=order)
            for part, order in zip(qkv, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
        )
        scores = self.product(self.op("Mul", query, np.float32(depth**-0.5)), key)
        if sizes:
            scores = self.op("Add", scores, self.reshape(self.op("Log", sizes), batch, 1, 1, -1))
        mixed = self.product(self.op("Softmax", scores), values)
        return self.op("Transpose", mixed, perm=[0, 2, 1, 3])

    def _fused_attention(
        self, qkv: Sequence[str], batch: int, heads: int, depth: int, sizes: str | None
    ) -> str:
        query, key, values = (self.reshape(part, batch, -1, heads * depth) for part in qkv)
        if sizes:
            # A bias on the scores would turn flash attention off. Weighting the values comes to the
            # same, once the result is divided by a further column that sums the weights.
            values = self.reshape(values, -1, heads, depth)
            values = self.op("Pad", values, [0, 1], np.float32(1), [-1])
            values = self.op("Mul", values, self.reshape(sizes, -1, 1, 1))
            values = self.reshape(values, batch, -1, heads * (depth + 1))
        mixed = self.op("MultiHeadAttention", query, key, values, num_heads=heads, domain=RUNTIME)
        if not sizes:
            return mixed
        mixed = self.reshape(mixed, -1, depth + 1)
        return self.op(
            "Div", self.slice(mixed, 0, depth, 1), self.slice(mixed, depth, depth + 1, 1)
        )
