"""The types of elements, as Ingot, ONNX and NumPy name them."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._tensors import numpy_type


class ElementType(NamedTuple):
    name: str
    """Ingot's, which is also that of NumPy or ml_dtypes."""
    number: int
    """In ONNX's TensorProto.DataType."""
    spelling: str
    """What ONNX writes inside "tensor(...)"."""
    carrier: str
    """NumPy's type of this name, or else the one that holds the bits."""

    def tensor(self) -> str:
        return f"tensor({self.spelling})"

    def typed(self, bits: NDArray[Any]) -> NDArray[Any]:
        """A view of an array of the carrier that a Context takes as this type."""
        return bits if self.name in (self.carrier, "string") else bits.view(dtype_named(self.name))


# ONNX Runtime packs the types of fewer than 8 bits, which Ingot does not. So an OrtValue cannot hold them.
_TYPES = (
    ElementType("float32", 1, "float", "float32"),
    ElementType("uint8", 2, "uint8", "uint8"),
    ElementType("int8", 3, "int8", "int8"),
    ElementType("uint16", 4, "uint16", "uint16"),
    ElementType("int16", 5, "int16", "int16"),
    ElementType("int32", 6, "int32", "int32"),
    ElementType("int64", 7, "int64", "int64"),
    ElementType("string", 8, "string", "object"),
    ElementType("bool", 9, "bool", "bool"),
    ElementType("float16", 10, "float16", "float16"),
    ElementType("float64", 11, "double", "float64"),
    ElementType("uint32", 12, "uint32", "uint32"),
    ElementType("uint64", 13, "uint64", "uint64"),
    ElementType("bfloat16", 16, "bfloat16", "uint16"),
    ElementType("float8_e4m3fn", 17, "float8e4m3fn", "uint8"),
    ElementType("float8_e4m3fnuz", 18, "float8e4m3fnuz", "uint8"),
    ElementType("float8_e5m2", 19, "float8e5m2", "uint8"),
    ElementType("float8_e5m2fnuz", 20, "float8e5m2fnuz", "uint8"),
    ElementType("float8_e8m0fnu", 24, "float8e8m0", "uint8"),
)
BY_TENSOR_TYPE = {element.tensor(): element for element in _TYPES}
_BY_NAME_OR_NUMBER = {key: element for element in _TYPES for key in (element.name, element.number)}


@functools.cache
def dtype_named(name: str) -> np.dtype[Any]:
    dtype = numpy_type(name)
    if dtype is None:
        raise RuntimeError(f"NumPy has no {name}: install ml_dtypes")
    return dtype


@functools.lru_cache  # NumPy takes microseconds to spell a name
def name_of(dtype: np.dtype[Any]) -> str:
    return "string" if dtype.kind in "OSTU" else dtype.name


def find_type(name_or_number: str | int) -> ElementType:
    if name_or_number not in _BY_NAME_OR_NUMBER:
        raise RuntimeError(f"an OrtValue cannot hold elements of type {name_or_number}")
    return _BY_NAME_OR_NUMBER[name_or_number]


def numeric_type(given: int | DTypeLike) -> ElementType:
    """From ONNX's number, or from anything that NumPy takes as a type."""
    found = find_type(given if isinstance(given, int) else name_of(np.dtype(given)))
    if found.name == "string":
        raise RuntimeError("expected a type of numbers, given strings; pass those to run()")
    return found


def dense(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself if a kernel can read it in place, or else a copy that it can."""
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return np.asarray(array)
    return np.array(array, array.dtype.newbyteorder("="), order="C")
