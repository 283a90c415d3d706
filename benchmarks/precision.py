"""One bundle under int8, fp32 and fp16: how often verdicts agree, and how near fp16 is to overflow.

scripts/test -s benchmarks/precision.py
"""

from contextlib import closing
from functools import cache

import numpy as np
from onnx import TensorProto
from scenes import DATA

from metatoken_node import Config, Detector, Reason, State
from metatoken_node.config import CameraConfig
from metatoken_node.recordings import Selection
from metatoken_node.runtime.graph import Graph
from metatoken_node.runtime.session import Session
from metatoken_node.runtime.store import Store
from metatoken_node.sources.models import Models
from metatoken_node.training.cached_model import CachedModels
from metatoken_node.training.labels import read_drives

DRIVES = sorted(DATA.glob("driving/waymo-*"))[9:] + sorted(DATA.glob("driving/camvid-*"))
FRAMES, FP16_FRAMES = 10, 3
"""From the start of each drive."""


def states(kind, precision, end=FRAMES):
    """Each verdict's state, and its frame's number."""
    config, rows = Config(model={"provider": "cpu", "precision": precision}), []
    with closing(kind(config)) as models:
        for drive in read_drives(DRIVES, CameraConfig()):
            detector = Detector(config.with_camera("front", drive.camera), models=models)
            for step, result in detector.steps(drive.recording, Selection(0, end)):
                assert Reason.FAULT not in [each.reason for each in result.verdicts]
                rows += [(each.state.value, step.number) for each in result.verdicts]
    return tuple(map(np.array, zip(*rows, strict=True)))


@cache
def cached_states(precision):
    return states(CachedModels, precision)


def report(name, ours, exact):
    opposed = (ours != exact) & (ours != State.UNKNOWN.value) & (exact != State.UNKNOWN.value)
    print(f"\n{name}: {np.mean(ours == exact):.1%} of {len(ours)} as fp32, {opposed.sum()} opposed")


def test_int8():
    report("int8", cached_states("int8")[0], cached_states("fp32")[0])


def round_to_halves(monkeypatch):
    """ONNX Runtime's CPU provider drops a pair of casts, unless an operator stands between them.

    Each graph also gets an output, `peak`: its largest sum, product or convolution.
    """
    op, output = Graph.op, Graph.output

    def rounded(graph, kind, *inputs, **attributes):
        if kind not in ("Cast", "Conv"):
            return op(graph, kind, *inputs, **attributes)
        held = op(graph, "Concat", inputs[0], axis=0)
        return op(graph, "Concat", op(graph, kind, held, *inputs[1:], **attributes), axis=0)

    def with_peak(graph, name, value, *shape):
        output(graph, name, value, *shape)
        if name in ("guesses", "boxes"):
            nodes = graph.model.graph.node
            sums = [node.output[0] for node in nodes if node.op_type in ("Add", "MatMul", "Conv")]
            sizes = (op(graph, "Abs", op(graph, "Cast", x, to=TensorProto.FLOAT)) for x in sums)
            peaks = (op(graph, "ReduceMax", each, keepdims=0) for each in sizes)
            output(graph, "peak", op(graph, "Max", *peaks), 1)

    monkeypatch.setattr(Graph, "op", rounded)
    monkeypatch.setattr(Graph, "output", with_peak)


def test_fp16(tmp_path, monkeypatch):
    exact, numbers = cached_states("fp32")
    built, run, peaks = Store.built, Session.run, {}

    def built_apart(store, name, write):
        if not name.endswith(".onnx"):
            return built(store, name, write)
        write(tmp_path / name)
        return tmp_path / name

    def noting_peak(session):
        output, name = run(session), session.graph.name.partition("-")[0]
        peaks[name] = max(peaks.get(name, 0), round(output("peak").item()))
        return output

    round_to_halves(monkeypatch)
    monkeypatch.setattr(Store, "built", built_apart)
    monkeypatch.setattr(Session, "run", noting_peak)
    report("fp16", states(Models, "fp16", FP16_FRAMES)[0], exact[numbers < FP16_FRAMES])
    print(f"Largest values: {peaks}, of fp16's {np.finfo(np.float16).max:.0f}")
    assert max(peaks.values()) < np.finfo(np.float16).max
