"""A language model's weights in llama.cpp."""

import ctypes
import weakref
from pathlib import Path

import llama_cpp

from metatoken_node.config import ModelConfig
from metatoken_node.errors import MetaTokenError

_MULTIMODAL_ROPE = (llama_cpp.LLAMA_ROPE_TYPE_MROPE, llama_cpp.LLAMA_ROPE_TYPE_IMROPE)


class Weights:
    """Owns them. The decoder's context and a projector both borrow `handle`."""

    def __init__(self, path: Path, config: ModelConfig) -> None:
        self.path = path
        self.offloads = config.provider != "cpu" and llama_cpp.llama_supports_gpu_offload()
        self.handle = _load(path, self.offloads)
        self.close = weakref.finalize(self, llama_cpp.llama_model_free, self.handle)


def _load(path: Path, offloads: bool) -> llama_cpp.llama_model_p:
    """Refuses a model whose cache is not one cell a token, at one position."""
    llama_cpp.llama_backend_init()
    placement = llama_cpp.llama_model_default_params()
    placement.n_gpu_layers = -1 if offloads else 0
    model: llama_cpp.llama_model_p | None = llama_cpp.llama_model_load_from_file(
        bytes(path), placement
    )
    if not model:
        raise MetaTokenError(f"llama.cpp cannot load {path}")
    needs = {
        "M-RoPE": llama_cpp.llama_model_rope_type(model) in _MULTIMODAL_ROPE,
        "sliding-window attention": llama_cpp.llama_model_n_swa(model) > 0,
        "a recurrent state": llama_cpp.llama_model_is_recurrent(model)
        or llama_cpp.llama_model_is_hybrid(model),
    }
    if need := next(filter(needs.get, needs), None):
        name = ctypes.create_string_buffer(64)
        llama_cpp.llama_model_meta_val_str(model, b"general.architecture", name, len(name))
        llama_cpp.llama_model_free(model)
        raise MetaTokenError(f"{path}: {name.value.decode()} needs {need}, which is not supported")
    return model
