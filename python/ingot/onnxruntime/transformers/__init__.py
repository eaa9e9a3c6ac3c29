"""What Optimum needs of ONNX Runtime's tools for inference. Where those are installed, they hide this."""
