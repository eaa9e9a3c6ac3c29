"""Turns the types that a NodeArg gives into those of NumPy, PyTorch and ONNX."""

from typing import Any

import numpy as np

from .._types import BY_TENSOR_TYPE, ElementType


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        element = _element(ort_type)
        if element.name != element.carrier:
            raise ValueError(f"NumPy has no type for {ort_type}")
        return bool if element.name == "bool" else np.dtype(element.name).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        dtype = getattr(torch, _element(ort_type).name, None)
        if dtype is None:
            raise ValueError(f"PyTorch has no type for {ort_type}")
        return dtype

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return _element(ort_type).number


def _element(ort_type: str) -> ElementType:
    if ort_type not in BY_TENSOR_TYPE:
        raise ValueError(f"{ort_type} is not a tensor of a known type")
    return BY_TENSOR_TYPE[ort_type]
