"""A conventional detector: DETR, on ONNX Runtime."""
