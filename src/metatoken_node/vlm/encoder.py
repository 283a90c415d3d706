"""The vision encoder, on ONNX Runtime."""

import logging
from collections.abc import Sequence
from functools import cache
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from metatoken_node.config import ModelConfig, Precision, Provider
from metatoken_node.errors import MetaTokenError
from metatoken_node.files import checksum, is_intact, seal
from metatoken_node.network import Network
from metatoken_node.types import Floats, Pixels
from metatoken_node.vlm import providers
from metatoken_node.vlm.store import ModelStore

Encoded = tuple[Floats, Floats]
"""Tokens (8, 8, decoder width), and patches (32, 32, features) or what a head makes of them."""

_log = logging.getLogger(__name__)


class Encoder:
    def __init__(self, store: ModelStore, config: ModelConfig, tiles: int = 1) -> None:
        """`tiles` is how many to take in one pass, where the precision allows it."""
        self._store, self._config = store, config
        *preferred, last = providers.candidates(config)
        for provider in preferred:
            try:
                self._load(provider, tiles)
                break
            except MetaTokenError as error:
                _log.warning("Not using %s: %s", provider, error)
        else:
            self._load(last, tiles)
        _log.info("Encoder: %s on %s", self.graph.name, self.provider)

    def takes(self, head: Network) -> bool:
        return self._inputs["hidden_weight"].shape[1:] == head.hidden_weight.shape

    def encode(self, tiles: Sequence[Pixels], heads: Sequence[Network | None]) -> list[Encoded]:
        """RGB tiles of (512, 512, 3), each with a head to apply to its patches, or none."""
        encoded = []
        for start in range(0, len(tiles), self.tiles):
            part = slice(start, start + self.tiles)
            encoded += self._encode_batch(tiles[part], heads[part])
        return encoded

    def _encode_batch(
        self, tiles: Sequence[Pixels], heads: Sequence[Network | None]
    ) -> list[Encoded]:
        for row, (tile, head) in enumerate(zip(tiles, heads, strict=True)):
            for name, array in {"pixels": tile, **(vars(head) if head else {})}.items():
                self._inputs[name][row] = array
        for name, array in self._inputs.items():
            self._bound[name].update_inplace(array)
        self._session.run_with_iobinding(self._binding)
        # An output that nobody asks for, such as the patches, never leaves the device.
        fetch = cache(lambda name: self._bound[name].numpy())
        return [
            (fetch("tokens")[row].copy(), fetch("guesses" if head else "patches")[row].copy())
            for row, head in enumerate(heads)
        ]

    def _load(self, provider: Provider, tiles: int) -> None:
        self.precision = precision = providers.graph_precision(self._config, provider)
        # int8's scales span the batch, so one camera's picture would colour another's.
        self.tiles = 1 if precision == "int8" else tiles
        self.graph = self._store.encoder(precision, self.tiles)
        self.provider = providers.RUNTIME_NAMES[provider]
        chain: list[Any] = [self.provider]
        if provider != "cpu":
            providers.load_gpu_libraries()
        if provider == "tensorrt":
            chain = [
                (self.provider, self._engine_options(precision)),
                providers.RUNTIME_NAMES["cuda"],
            ]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._config.thread_count
        # llama.cpp needs the same cores the moment that the encoder returns.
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
        # With fixed shapes, TensorRT builds its engines as the session is made.
        if provider == "tensorrt":
            _seal_engines(Path(chain[0][1]["trt_engine_cache_path"]))
        self._bind("cpu" if provider == "cpu" else "cuda")

    def _bind(self, device: str) -> None:
        def zeros(node: Any) -> NDArray[Any]:
            return np.zeros(node.shape, np.uint8 if node.name == "pixels" else np.float32)

        self._inputs = {node.name: zeros(node) for node in self._session.get_inputs()}
        outputs = {node.name: zeros(node) for node in self._session.get_outputs()}
        self._binding, self._bound = self._session.io_binding(), {}
        for arrays, bind in (
            (self._inputs, self._binding.bind_ortvalue_input),
            (outputs, self._binding.bind_ortvalue_output),
        ):
            for name, array in arrays.items():
                self._bound[name] = onnxruntime.OrtValue.ortvalue_from_shape_and_type(
                    array.shape, array.dtype.type, device
                )
                bind(name, self._bound[name])

    def _engine_options(self, precision: Precision) -> dict[str, Any]:
        if not (gpu := providers.gpu_identity()):
            raise MetaTokenError("nvidia-smi finds no GPU")
        options = providers.tensorrt_options(self.graph, precision == "fp16", gpu)
        folder = Path(options["trt_engine_cache_path"])
        damaged = [each for each in folder.glob("*.engine") if not is_intact(each)]
        if damaged or not any(folder.glob("*.engine")):
            self._store.require_leave_to_build(damaged[0] if damaged else folder)
        for engine in damaged:
            engine.unlink()
        return options


def _seal_engines(folder: Path) -> None:
    for engine in filterfalse(is_intact, folder.glob("*.engine")):
        seal(engine, checksum(engine))
