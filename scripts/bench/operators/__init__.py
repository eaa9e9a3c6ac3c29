"""Races every supported operator against ONNX Runtime, at a size and at ten times that size."""
