"""Messages of `rclpy`'s own classes."""

import array
from importlib import import_module
from typing import Any

import numpy as np

from metatoken_node.errors import MetaTokenError
from metatoken_node.messages.building import Builder


def _make(kind: str, /, **fields: Any) -> Any:
    package, name = kind.split("/")
    plain = {key: _native(value) for key, value in fields.items()}
    return getattr(import_module(f"{package}.msg"), name)(**plain)


def _native(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    # rclpy would check any other type of sequence byte by byte.
    return array.array("B", value.tobytes()) if value.dtype == np.uint8 else value.tolist()


build = Builder(_make)


def message_class(kind: str) -> Any:
    package, _, name = kind.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        raise MetaTokenError(f"{kind} is not installed; source the workspace that has it") from None
