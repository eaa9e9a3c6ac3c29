"""What ONNX Runtime's extension module holds: the package's names, and the exceptions."""

# ruff: noqa: F401, F403

from .. import *
from .._absent import absent
from .._errors import (
    DeviceReset,
    EngineError,
    EPFail,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    ModelLoadCanceled,
    ModelLoaded,
    ModelRequiresCompilation,
    NoModel,
    NoSuchFile,
    NotFound,
    NotImplemented,
    RuntimeException,
)

# ONNX Runtime's quantization tools import these.
quantize_matmul_2bits = absent("quantize_matmul_2bits")
quantize_matmul_4bits = absent("quantize_matmul_4bits")
quantize_matmul_8bits = absent("quantize_matmul_8bits")
quantize_matmul_bnb4 = absent("quantize_matmul_bnb4")
quantize_qdq_matmul_2bits = absent("quantize_qdq_matmul_2bits")
quantize_qdq_matmul_4bits = absent("quantize_qdq_matmul_4bits")
