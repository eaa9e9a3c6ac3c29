"""ONNX Runtime's quantizer, with the settings of published files."""

import onnx
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer


def in_four_bits(model: onnx.ModelProto, accuracy_level: int) -> onnx.ModelProto:
    quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True, accuracy_level=accuracy_level)
    quantizer.process()
    quantized: onnx.ModelProto = quantizer.model.model
    return quantized
