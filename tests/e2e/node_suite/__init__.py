"""ONNX's own operator tests, read from the installed `onnx` package. See test_onnx_node.py."""
