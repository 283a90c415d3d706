"""DETR's ResNet backbone as ONNX operators, with its batch norms folded into the convolutions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from metatoken_node.errors import MetaTokenError
from metatoken_node.runtime.graph import RUNTIME
from metatoken_node.runtime.layers import Layers, quantized
from metatoken_node.types import Floats

_MEAN, _DEVIATION = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_EPSILON = 1e-5
_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class _Map(NamedTuple):
    """A feature map. In int8 its bytes stand for `step` x (byte - `zero`)."""

    name: str
    step: np.float32 = np.float32(1)
    zero: np.uint8 = np.uint8(0)


class ResNet:
    def __init__(
        self,
        graph: Layers,
        tensor: Callable[[str], Floats],
        ranges: Mapping[str, tuple[float, float]],
    ) -> None:
        """In int8, `ranges` gives the lowest and highest value of each of the `taps`."""
        self._graph, self._tensor, self._ranges = graph, tensor, ranges
        self._kind = np.float16 if graph.is_fp16 else np.float32
        self.taps: dict[str, str] = {}
        """Each convolution's and each block's output, by its name in the checkpoint."""
        self._stages: list[_Map] = []

    def features(self, pixels: str, depths: Sequence[int]) -> str:
        """RGB bytes (1, height, width, 3) -> floats (1, height / 32, width / 32, channels)."""
        value = self._stem(pixels)
        for stage, depth in enumerate(depths, 1):
            for block in range(depth):
                stride = 2 if stage > 1 and not block else 1
                value = self._bottleneck(value, f"layer{stage}.{block}", stride, not block)
            self._stages.append(value)
        return self._as_floats(value)

    def pooled(self, stage: int) -> str:
        """The output of a stage, from 1, averaged over each cell of `features`."""
        graph, value = self._graph, self._stages[stage - 1]
        side = 2 ** (len(self._stages) - stage)
        window: dict[str, Any] = dict.fromkeys(("kernel_shape", "strides"), [side] * 2)
        # As a convolution. AveragePool takes thirty times as long, and JetPack 6's CUDA lacks it.
        channels = len(self._tensor(f"layer{stage}.0.bn3.bias"))
        if not graph.is_int8:
            shares = np.full((channels, 1, side, side), side**-2, self._kind)
            return self._as_floats(
                _Map(graph.op("Conv", value.name, shares, group=channels, **window))
            )
        ones = np.ones((channels, 1, side, side), np.int8), np.float32(side**-2), np.int8(0)
        levels = (
            value.step / 2,
            value.zero,
        )  # Means are far smaller than the peaks that set the step.
        mean = graph.op("QLinearConv", *value, *ones, *levels, group=channels, **window)
        return self._as_floats(_Map(mean, *levels))

    def _as_floats(self, value: _Map) -> str:
        last = self._graph.op("Transpose", value.name, perm=_CHANNELS_LAST)
        if self._graph.is_int8:
            return self._graph.op("DequantizeLinear", last, value.step, value.zero)
        return self._graph.cast(last)

    def _stem(self, pixels: str) -> _Map:
        graph, (weight, bias) = self._graph, self._folded("conv1", "bn1")
        if graph.is_int8:
            value = self._stem_on_bytes(pixels, weight, bias)
        else:
            scaled = graph.op("Div", graph.op("Sub", graph.cast(pixels), _MEAN), _DEVIATION)
            scaled = graph.cast(scaled, TensorProto.FLOAT16) if graph.is_fp16 else scaled
            value = _Map(graph.op("Transpose", scaled, perm=_CHANNELS_FIRST))
            value = self._convolved(value, "conv1", weight, bias, (2, 2), rectifies=True)
        pooled = graph.op("MaxPool", value.name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        return value._replace(name=pooled)

    def _stem_on_bytes(self, pixels: str, weight: Floats, bias: Floats) -> _Map:
        """Three channels are too few for the fast kernels, so four pixels go in as one, and two
        come out as one."""
        # The bytes go in as they are. They have one zero, so only the padding is a little off.
        graph, zero, count = self._graph, np.round(_MEAN.mean()), len(weight)
        weight = weight / _DEVIATION[:, None, None]
        bias = bias + weight.sum(axis=(2, 3)) @ (zero - _MEAN)
        # Each of the two reads seven of twelve neighbouring pixels.
        both = np.vstack([np.pad(weight, ((0, 0),) * 3 + (ends,)) for ends in ((1, 4), (3, 2))])
        both = both.reshape(-1, 3, 7, 3, 4).transpose(0, 4, 1, 2, 3).reshape(-1, 12, 7, 3)
        fours = graph.op("Transpose", graph.reshape(pixels, 1, 0, -1, 12), perm=_CHANNELS_FIRST)
        value = _Map(fours, zero=np.uint8(zero))
        value = self._convolved(value, "conv1", both, np.tile(bias, 2), (2, 1), rectifies=True)
        singly = graph.reshape(
            graph.op("Transpose", value.name, perm=_CHANNELS_LAST), 1, 0, -1, count
        )
        return value._replace(name=graph.op("Transpose", singly, perm=_CHANNELS_FIRST))

    def _bottleneck(self, value: _Map, name: str, stride: int, reshapes: bool) -> _Map:
        inner = shortcut = value
        for number, step in ((1, 1), (2, stride), (3, 1)):
            parameters = self._folded(own := f"{name}.conv{number}", f"{name}.bn{number}")
            inner = self._convolved(inner, own, *parameters, (step, step), rectifies=number < 3)
        if reshapes:
            parameters = self._folded(own := f"{name}.downsample.0", f"{name}.downsample.1")
            shortcut = self._convolved(value, own, *parameters, (stride, stride), rectifies=False)
        if self._graph.is_int8:
            levels = self._levels(name)
            total = self._graph.op("QLinearAdd", *inner, *shortcut, *levels, domain=RUNTIME)
            return _Map(total, *levels)
        self.taps[name] = self._graph.op("Relu", self._graph.op("Add", inner.name, shortcut.name))
        return _Map(self.taps[name])

    def _convolved(
        self,
        value: _Map,
        name: str,
        weight: Floats,
        bias: Floats,
        strides: Sequence[int],
        rectifies: bool,
    ) -> _Map:
        op = self._graph.op
        window: dict[str, Any] = {
            "strides": strides,
            "pads": [side // 2 for side in weight.shape[2:]] * 2,
        }
        if self._graph.is_int8:
            # A range that starts at 0 cuts off the negative values, as ReLU would.
            (weights, steps), levels = quantized(weight), self._levels(name)
            # A channel that training has all but switched off would take its bias past int32.
            is_off = np.abs(bias) > steps * value.step * 2**30
            weights[is_off], steps = 0, np.where(is_off, np.float32(1e-3), steps)
            biases = np.round(bias / (steps * value.step)).astype(np.int32)
            kernel = weights, steps, np.zeros(len(steps), np.int8)
            return _Map(op("QLinearConv", *value, *kernel, *levels, biases, **window), *levels)
        result = op(
            "Conv", value.name, weight.astype(self._kind), bias.astype(self._kind), **window
        )
        self.taps[name] = op("Relu", result) if rectifies else result
        return _Map(self.taps[name])

    def _levels(self, name: str) -> tuple[np.float32, np.uint8]:
        if name not in self._ranges:
            raise MetaTokenError(f"the box preset has no range for {name}, which int8 needs")
        low, high = self._ranges[name]
        step = (high - low) / 255
        return np.float32(step), np.uint8(round(-low / step))

    def _folded(self, convolution: str, norm: str) -> tuple[Floats, Floats]:
        gain, shift, mean, variance = (
            self._tensor(f"{norm}.{part}")
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + _EPSILON)
        weight = self._tensor(f"{convolution}.weight") * scale[:, None, None, None]
        return weight, shift - mean * scale
