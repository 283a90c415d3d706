"""One ONNX graph of fixed shapes, on the fastest provider that loads it."""

import json
import logging
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from metatoken_node.config import ModelConfig, Precision, Provider
from metatoken_node.errors import MetaTokenError
from metatoken_node.runtime import providers
from metatoken_node.runtime.store import Store
from metatoken_node.system.files import checksum, is_intact, seal

_log = logging.getLogger(__name__)


class Session:
    """Fill `inputs`, then `run`."""

    def __init__(
        self, title: str, graph_for: Callable[[Precision], Path], store: Store, config: ModelConfig
    ) -> None:
        self._graph_for, self._store, self._config = graph_for, store, config
        *preferred, last = providers.candidates(config)
        for provider in preferred:
            try:
                self._load(provider)
                break
            except MetaTokenError as error:
                _log.warning("Not using %s: %s", provider, error)
        else:
            self._load(last)
        _log.info("%s: %s on %s", title, self.graph.name, self.provider)

    def run(self) -> Callable[[str], NDArray[Any]]:
        """Gives each output by name, until the next run. The others never leave the device."""
        for name, array in self.inputs.items():
            self._bound[name].update_inplace(array)
        self._session.run_with_iobinding(self._binding)
        return cache(lambda name: self._bound[name].numpy())

    def placement(self) -> Counter[str]:
        """How many operators each provider runs. It loads the graph again, to trace one run."""
        options = onnxruntime.SessionOptions()
        with tempfile.TemporaryDirectory() as folder:
            options.enable_profiling, options.profile_file_prefix = True, f"{folder}/trace"
            traced = onnxruntime.InferenceSession(self.graph, options, self._chain)
            traced.run(None, self.inputs)
            events = json.loads(Path(traced.end_profiling()).read_bytes())
        runs = (each["args"] for each in events if each["name"].endswith("_kernel_time"))
        return Counter(each["provider"] for each in runs)

    def _load(self, provider: Provider) -> None:
        self.precision = providers.graph_precision(self._config, provider)
        self.graph = self._graph_for(self.precision)
        self.provider = providers.RUNTIME_NAMES[provider]
        chain: list[Any] = [self.provider]
        if provider != "cpu":
            providers.load_gpu_libraries()
        if provider == "tensorrt":
            chain = [(self.provider, self._engine_options()), providers.RUNTIME_NAMES["cuda"]]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._config.thread_count
        # The next model needs the same cores the moment that this one returns.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.enable_mem_pattern = False  # It keeps a second copy of every buffer.
        try:
            self._session = onnxruntime.InferenceSession(self.graph, options, chain)
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            cause = " ".join(str(error).split())
            raise MetaTokenError(f"cannot load {self.graph} ({cause})") from error
        # When a provider's libraries are missing, ONNX Runtime only warns, and takes the next.
        if self._session.get_providers()[0] != self.provider:
            raise MetaTokenError(f"{self.provider} is installed, but does not start")
        self._session.disable_fallback()
        self._chain = chain
        # With fixed shapes, TensorRT builds its engines as the session is made.
        if provider == "tensorrt":
            _seal_engines(Path(chain[0][1]["trt_engine_cache_path"]))
        self._bind("cpu" if provider == "cpu" else "cuda")

    def _bind(self, device: str) -> None:
        def zeros(node: Any) -> NDArray[Any]:
            return np.zeros(node.shape, np.uint8 if node.name == "pixels" else np.float32)

        self.inputs = {node.name: zeros(node) for node in self._session.get_inputs()}
        outputs = {node.name: zeros(node) for node in self._session.get_outputs()}
        self._binding, self._bound = self._session.io_binding(), {}
        for arrays, bind in (
            (self.inputs, self._binding.bind_ortvalue_input),
            (outputs, self._binding.bind_ortvalue_output),
        ):
            for name, array in arrays.items():
                self._bound[name] = onnxruntime.OrtValue.ortvalue_from_shape_and_type(
                    array.shape, array.dtype.type, device
                )
                bind(name, self._bound[name])

    def _engine_options(self) -> dict[str, Any]:
        if not (gpu := providers.gpu_identity()):
            raise MetaTokenError("nvidia-smi finds no GPU")
        options = providers.tensorrt_options(self.graph, gpu)
        folder = Path(options["trt_engine_cache_path"])
        damaged = list(filterfalse(is_intact, folder.glob("*.engine")))
        if damaged or not any(folder.glob("*.engine")):
            self._store.require_leave_to_build(damaged[0] if damaged else folder)
        for engine in damaged:
            engine.unlink()
        return options


def _seal_engines(folder: Path) -> None:
    for engine in filterfalse(is_intact, folder.glob("*.engine")):
        seal(engine, checksum(engine))
