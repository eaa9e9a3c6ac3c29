"""The schemas of ONNX and ONNX Runtime, and valid nodes for them. See test_operator_schemas.py."""
