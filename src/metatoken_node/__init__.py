"""Pedestrian detection that says how far each answer can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from metatoken_node.config import Config
from metatoken_node.errors import MetaTokenError
from metatoken_node.types import FrameResult, Reason, State, Verdict

if TYPE_CHECKING:
    from metatoken_node.captions.describer import Describer
    from metatoken_node.detector import Detector
    from metatoken_node.outputs.annotation import draw

__version__ = "0.1.0"
_ON_DEMAND = {
    "Detector": "detector",
    "Describer": "captions.describer",
    "draw": "outputs.annotation",
}
__all__ = [
    "Config",
    "Describer",
    "Detector",
    "FrameResult",
    "MetaTokenError",
    "Reason",
    "State",
    "Verdict",
    "draw",
]


def __getattr__(name: str) -> Any:
    # Imported on demand: the filter node must start, and go on working, without the model runtime.
    if module := _ON_DEMAND.get(name):
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
