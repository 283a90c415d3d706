"""A language model's weights in llama.cpp."""

import ctypes
from pathlib import Path

import llama_cpp

from metatoken_node.errors import MetaTokenError

_MULTIMODAL_ROPE = (llama_cpp.LLAMA_ROPE_TYPE_MROPE, llama_cpp.LLAMA_ROPE_TYPE_IMROPE)


def load_weights(path: Path, offloads: bool) -> llama_cpp.llama_model_p:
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
