"""One bundle under int8, fp32 and fp16: how often verdicts agree, and how near fp16 is to overflow.

scripts/test -s benchmarks/precision.py
"""

from contextlib import closing
from functools import cache

import numpy as np
from metatoken_node.perception import Perception
from scenes import DATA

from metatoken_node import Reason, State
from metatoken_node.config import CameraConfig, FilterConfig, ModelConfig
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.recordings import Selection
from metatoken_node.sources.vlm import onnx_export
from metatoken_node.sources.vlm.model import VisionLanguageModel
from metatoken_node.sources.vlm.store import ModelStore, model_store
from metatoken_node.training.cached_model import CachedModel
from metatoken_node.training.labels import read_drives

DRIVES = sorted(DATA.glob("driving/waymo-*"))[9:] + sorted(DATA.glob("driving/camvid-*"))
FRAMES, FP16_FRAMES = 15, 4
"""From the start of each drive."""


def states(model, end=FRAMES):
    """Each verdict's state, and its frame's number."""
    rows = []
    for drive in read_drives(DRIVES, CameraConfig()):
        perception, filtering = Perception(model, drive.camera), Filtering(FilterConfig())
        for number, frame in Selection(0, end).frames(drive.recording):
            result = filtering.update(perception.observe(frame.image), frame.stamp_ns)
            assert Reason.FAULT not in [each.reason for each in result.verdicts]
            rows += [(each.state.value, number) for each in result.verdicts]
    return tuple(map(np.array, zip(*rows, strict=True)))


@cache
def cached_states(precision):
    with closing(CachedModel(ModelConfig(provider="cpu", precision=precision))) as model:
        return states(model)


def report(name, ours, exact):
    opposed = (ours != exact) & (ours != State.UNKNOWN.value) & (exact != State.UNKNOWN.value)
    print(f"\n{name}: {np.mean(ours == exact):.1%} of {len(ours)} as fp32, {opposed.sum()} opposed")


def test_int8():
    report("int8", cached_states("int8")[0], cached_states("fp32")[0])


class RoundingGraph(onnx_export._EncoderGraph):
    """ONNX Runtime's CPU provider drops a pair of casts, unless an operator stands between them."""

    def cast(self, value, *kind):
        def held(tensor):
            return self.op("Concat", tensor, axis=0)

        return held(super().cast(held(value), *kind))

    def output(self, name, value, *shape):
        super().output(name, value, *shape)
        if name == "guesses":
            sums = [
                node.output[0] for node in self._graph.node if node.op_type in ("Add", "MatMul")
            ]
            peaks = (
                self.op(
                    "ReduceMax", self.op("Abs", super(RoundingGraph, self).cast(each)), keepdims=0
                )
                for each in sums
            )
            super().output("peak", self.op("Max", *peaks), 1)


def test_fp16(tmp_path, monkeypatch):
    exact, numbers = cached_states("fp32")
    config = ModelConfig(provider="cpu", precision="fp16")
    store, path, peaks = model_store(config), tmp_path / "rounding.onnx", []
    monkeypatch.setattr(onnx_export, "_EncoderGraph", RoundingGraph)
    onnx_export.write_encoder(
        store._checkpoint(), path, "fp16", store.patch_layers, store.merges, 1
    )
    monkeypatch.setattr(ModelStore, "encoder", lambda *_: path)
    with closing(VisionLanguageModel(config)) as model:
        read = model.read

        def noting_peak(*given):
            peaks.append(model.encoder._bound["peak"].numpy().item())
            return read(*given)

        monkeypatch.setattr(model, "read", noting_peak)
        report("fp16", states(model, FP16_FRAMES)[0], exact[numbers < FP16_FRAMES])
    print(f"Largest sum or product: {max(peaks):.0f}, of fp16's {np.finfo(np.float16).max:.0f}")
    assert max(peaks) < np.finfo(np.float16).max
