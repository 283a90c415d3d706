"""What runs any model: downloads, converted files, ONNX graphs and their providers."""

import os

# Both libraries report usage over the network unless told otherwise before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
