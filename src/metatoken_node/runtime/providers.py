"""ONNX Runtime's execution providers, and the TensorRT engine cache."""

import hashlib
import importlib.metadata
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import onnxruntime

from metatoken_node.config import ModelConfig, Precision, Provider
from metatoken_node.errors import MetaTokenError

RUNTIME_NAMES: dict[Provider, str] = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
JETPACK_RELEASE = Path("/etc/nv_tegra_release")


def candidates(config: ModelConfig) -> list[Provider]:
    """The providers to try, fastest first. One that is asked for by name has no substitute."""
    available = onnxruntime.get_available_providers()
    present = [provider for provider, name in RUNTIME_NAMES.items() if name in available]
    if config.provider == "auto":
        return ["cpu"] if config.precision == "int8" else present
    if config.provider not in present:
        raise MetaTokenError(
            f"model.provider: this ONNX Runtime has no {config.provider}, only "
            f"{', '.join(present)}; run scripts/use-gpu in a clone"
        )
    if config.precision == "int8" and config.provider != "cpu":
        raise MetaTokenError("model.precision: int8 runs on the cpu provider only")
    return [config.provider]


def load_gpu_libraries() -> None:
    """NVIDIA's libraries from pip are not on the loader's path. JetPack's are."""
    with redirect_stdout(sys.stderr), suppress(ImportError):
        if hasattr(onnxruntime, "preload_dlls"):  # JetPack 6's may be 1.20, which lacks it.
            onnxruntime.preload_dlls()
        import tensorrt  # noqa: F401


def graph_precision(config: ModelConfig, provider: Provider) -> Precision:
    if config.precision != "auto":
        return config.precision
    return "int8" if provider == "cpu" else "fp16"


def tensorrt_options(graph: Path, gpu: str) -> dict[str, Any]:
    """An engine suits one graph, GPU, driver and runtime, so its folder is named for them all.

    `trt_fp16_enable` stays off: only then does TensorRT keep to the graph's own types.
    """
    # Unless TensorRT is from pip, it is JetPack's, whose release `gpu` names.
    tensorrt = getattr(sys.modules.get("tensorrt"), "__version__", None)
    key = repr((graph.parent.name, graph.name, gpu, onnxruntime.__version__, tensorrt))
    folder = graph.parent / f"engines-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    return {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(folder)}


def is_set_up_for_gpu(config: ModelConfig) -> bool:
    """ONNX Runtime's GPU build counts even if the CPU one has been installed over it."""
    if config.provider != "auto" or config.precision == "int8":
        return config.provider not in ("auto", "cpu")
    is_installed = any(importlib.metadata.distributions(name="onnxruntime-gpu"))
    return is_installed or candidates(config) != ["cpu"]


def gpu_identity() -> str | None:
    """The NVIDIA GPUs with their driver and JetPack release, or None if there are none."""
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    try:
        gpus = subprocess.run(query, capture_output=True, text=True, check=True, timeout=20).stdout
    except (OSError, subprocess.SubprocessError):
        gpus = ""
    jetpack = JETPACK_RELEASE.read_text().partition("\n")[0] if JETPACK_RELEASE.exists() else ""
    return " ".join(f"{gpus} {jetpack}".split()) or None
