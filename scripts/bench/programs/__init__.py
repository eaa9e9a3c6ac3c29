"""Other people's programs, unchanged, under ONNX Runtime and under Ingot's stand-in for it."""
