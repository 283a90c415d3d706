"""Messages as JSON, with byte arrays in base64 and NaN as null."""

import base64
import json
import math
from types import SimpleNamespace
from typing import Any

import numpy as np

_BYTES = "base64"


def make(_kind: str, **fields: Any) -> dict[str, Any]:
    """For `Builder`."""
    return {name: _plain(value) for name, value in fields.items()}


def parse(line: bytes) -> Any:
    """Objects come back with attributes, as `reading` expects."""
    return json.loads(line, object_hook=_restored)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype == np.uint8:
            return {_BYTES: base64.b64encode(value.tobytes()).decode()}
        return list(map(_plain, value.tolist()))
    return None if isinstance(value, float) and math.isnan(value) else value


def _restored(fields: dict[str, Any]) -> Any:
    if _BYTES in fields:
        return np.frombuffer(base64.b64decode(fields[_BYTES]), np.uint8)
    return SimpleNamespace(
        **{key: math.nan if value is None else value for key, value in fields.items()}
    )
