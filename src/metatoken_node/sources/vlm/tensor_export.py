"""Copy some rows of named tensors out of llama.cpp's graph while it runs."""

import ctypes
from collections.abc import Iterable, Sequence

import llama_cpp
import numpy as np
from llama_cpp._ggml import libggml

from metatoken_node.types import Floats

_GGML_TYPE_F32 = 0


class _TensorHead(ctypes.Structure):
    """The leading fields of `struct ggml_tensor`; ggml has no getter for a shape."""

    _fields_ = (
        ("type", ctypes.c_int),
        ("buffer", ctypes.c_void_p),
        ("ne", ctypes.c_int64 * 4),
    )


# Called for each of a thousand nodes a token, so it keeps the GIL.
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.c_void_p)(("ggml_get_name", libggml))
# Tensor, destination; then offset, size, copies and the two strides, in bytes.
_copy_out = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 2, *[ctypes.c_size_t] * 5)(
    ("ggml_backend_tensor_get_2d", libggml)
)


class TensorExport:
    """Give `callback` to a context as `cb_eval`; call `reset` before a decode and `take` after."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = frozenset(name.encode() for name in names)
        self.callback = llama_cpp.ggml_backend_sched_eval_callback(self._on_node)
        self.reset(())

    def reset(self, rows: Sequence[int]) -> None:
        """`rows` are those of the batch that give logits."""
        self._rows, self._wanted = rows, self._names if rows else frozenset()
        self._tensors: dict[bytes, Floats] = {}
        self._error: Exception | None = None

    def take(self) -> dict[str, Floats]:
        """The last decode's tensors, as (rows, heads, columns)."""
        if self._error:
            raise self._error
        if missing := self._wanted - self._tensors.keys():
            raise RuntimeError(f"llama.cpp did not compute {sorted(missing)}")
        return {name.decode(): tensor for name, tensor in self._tensors.items()}

    def _on_node(self, address: int, is_asking: bool, _user_data: int | None) -> bool:
        try:
            name = _name_of(address)
            if is_asking:
                return name in self._wanted
            head = _TensorHead.from_address(address)
            if head.type != _GGML_TYPE_F32 or name in self._tensors:
                raise RuntimeError(f"{name!r} is not one whole float32 tensor")
            columns, length, heads, _ = head.ne
            tensor = self._tensors[name] = np.empty((len(self._rows), heads, columns), np.float32)
            size = tensor.strides[1]
            # The last layer keeps only the rows that give logits.
            rows = range(length) if length == len(self._rows) else self._rows
            for row, target in zip(rows, tensor, strict=True):
                _copy_out(address, target.ctypes.data, row * size, size, heads, length * size, size)
        except Exception as error:  # ctypes would print it and carry on.
            self._error = error
        return not is_asking
