"""`scripts/benchmark forests`: ensembles of trees, against ONNX Runtime and the libraries that train them."""
