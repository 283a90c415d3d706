"""Files that ship with the package: presets, bundles and message definitions."""

from importlib.resources import files
from pathlib import Path

MODELS = Path(str(files(__name__))) / "models"
CALIBRATION = MODELS.with_name("calibration")
MESSAGES = MODELS.with_name("msg")
