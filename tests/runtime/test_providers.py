import logging
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import onnx
import onnxruntime
import pytest

from metatoken_node import MetaTokenError
from metatoken_node.config import ModelConfig
from metatoken_node.runtime import providers
from metatoken_node.runtime.session import Session
from metatoken_node.sources.boxes.detr import DetrGraph
from metatoken_node.sources.vlm.onnx_export import write_encoder

cpu_only = pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(),
    reason="needs an ONNX Runtime without CUDA",
)


@cpu_only
@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_asking_for_a_missing_provider_is_an_error(model, provider):
    with pytest.raises(MetaTokenError, match=f"has no {provider}"):
        Session("Encoder", model.store.encoder, model.store, ModelConfig(provider=provider))


@cpu_only
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_is_never_reported_as_running(model, monkeypatch, caplog):
    monkeypatch.setattr(providers, "candidates", lambda _: ["cuda", "cpu"])
    with caplog.at_level(logging.INFO):
        session = Session("Encoder", model.store.encoder, model.store, ModelConfig())
    assert session.provider == "CPUExecutionProvider"
    assert "Not using cuda" in caplog.text
    assert "Encoder: encoder-1xint8" in caplog.text
    assert ".onnx on CPUExecutionProvider" in caplog.text


def test_an_engine_does_not_outlive_its_model_driver_or_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def folder(graph, gpu):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{gpu}'")
        (tmp_path / "nvidia-smi").chmod(0o755)
        options = providers.tensorrt_options(Path(graph), providers.gpu_identity())
        return Path(options["trt_engine_cache_path"]).name

    first = "a/encoder.onnx", "Orin, 8.7, 540.4"
    others = [
        ("b/encoder.onnx", first[1]),
        (first[0], "Orin, 8.7, 541"),
        (first[0], "Thor, 11, 540.4"),
    ]
    assert folder(*first) == folder(*first)
    folders = {folder(*each) for each in [first, *others]}
    monkeypatch.setitem(sys.modules, "tensorrt", SimpleNamespace(__version__="10.14"))
    assert len({*folders, folder(*first)}) == 5


def test_tensorrt_is_left_to_keep_the_graphs_own_types():
    assert "trt_fp16_enable" not in providers.tensorrt_options(Path("a/encoder.onnx"), "Orin")


def test_jetpack_6s_onnx_runtime_needs_no_preloading(monkeypatch):
    monkeypatch.delattr(onnxruntime, "preload_dlls")
    assert providers.load_gpu_libraries() is None


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, True), ({"provider": "cpu"}, False), ({"precision": "int8"}, False)],
)
def test_the_gpu_build_means_a_gpu_even_when_it_has_been_overwritten(
    settings, expected, tmp_path, monkeypatch
):
    (tmp_path / "onnxruntime_gpu-1.20.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    assert providers.is_set_up_for_gpu(ModelConfig(**settings)) == expected


def test_onnx_runtime_keeps_no_telemetry(tmp_path):
    script = "import metatoken_node.pipeline, onnxruntime; onnxruntime.get_available_providers()"
    environment = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("ORT_DISABLE_TELEMETRY")
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []


def test_gpu_graphs_keep_to_the_operators_of_jetpack_6s_cuda_provider(models, tmp_path):
    """These have kernels for opset 20 in ONNX Runtime 1.20's docs/OperatorKernels.md."""
    known = (
        "Add Cast Concat Conv Div Gather GatherElements Gelu Identity LayerNormalization Log "
        "MatMul MaxPool Mul ReduceSum Relu Reshape ScatterElements Sigmoid Slice Softmax Sqrt "
        "Sub TopK Transpose"
    )
    store, boxes = models.vlm.store, models.boxes
    write_encoder(store.checkpoint(), tmp_path / "a", "fp16", store.patch_layers, store.merges, 2)
    for model in (
        onnx.load(tmp_path / "a", "protobuf"),
        DetrGraph(boxes.store.source, boxes.preset, "fp16").model,
    ):
        assert model.opset_import[0].version == 20
        assert {each.op_type for each in model.graph.node} <= set(known.split())
