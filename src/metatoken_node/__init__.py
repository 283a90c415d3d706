"""Pedestrian detection that says how far each answer can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from metatoken_node.config import Config
from metatoken_node.errors import MetaTokenError
from metatoken_node.types import FrameResult, Reason, State, Verdict

if TYPE_CHECKING:
    from metatoken_node.captions.describer import Describer
    from metatoken_node.detector import Detector

__all__ = [
    "Config",
    "Describer",
    "Detector",
    "FrameResult",
    "MetaTokenError",
    "Reason",
    "State",
    "Verdict",
]


def __getattr__(name: str) -> Any:
    # Imported on demand: the filter node must start, and go on working, without the model runtime.
    if module := {"Detector": "detector", "Describer": "captions.describer"}.get(name):
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
