"""Converts what a program feeds to what a Context takes, and refuses the rest with ONNX Runtime's types."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._tensor_info import TensorInfo
from ._errors import Fail, InvalidArgument
from ._signature import Signature
from ._types import dense, dtype_named, name_of
from ._value import OrtValue


def require_inputs(signature: Signature, feed: Mapping[str, Any]) -> None:
    given = feed.keys()
    missing = [name for name, port in signature.inputs.items() if name not in given and not port.is_optional]
    if missing:
        raise ValueError(f"the feed is missing the required inputs {missing}; it has {list(given)}")


def wanted_outputs(signature: Signature, names: Iterable[str] | None) -> list[str]:
    if not names:
        return list(signature.outputs)
    if isinstance(names, str):
        raise TypeError(f"expected a list of the outputs' names, given the string {names!r}")
    names = list(names)
    for name in names:
        _find_port("output", signature.outputs, name)
    return names


def convert_feed(signature: Signature, feed: Mapping[str, Any]) -> dict[str, Any]:
    """The result leaves out what is None."""
    require_inputs(signature, feed)
    inputs = {}
    for name, given in feed.items():
        value = given._for_context() if isinstance(given, OrtValue) else given
        if value is not None:
            port = _find_port("input", signature.feedable, name)
            convert = _sequence if port.is_sequence else _map if port.is_map else _tensor
            inputs[name] = convert(port, value)
        elif name in signature.inputs and not signature.inputs[name].is_optional:
            raise Fail(f'input "{name}" is None, and is not optional')
    return inputs


def _find_port(role: str, ports: Mapping[str, TensorInfo], name: object) -> TensorInfo:
    if not isinstance(name, str):
        raise TypeError(f"expected the name of an {role}, given {type(name).__name__}")
    if name not in ports:
        raise InvalidArgument(f'invalid {role} name "{name}"; the model has {list(ports)}')
    return ports[name]


def _tensor(port: TensorInfo, value: Any) -> NDArray[Any]:
    if isinstance(value, list) or type(value) in (bool, int, float, str):
        array = _cast(port, value)
    elif isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
    elif hasattr(value, "__dlpack__"):
        array = np.from_dlpack(value)
    else:
        refusal = InvalidArgument if isinstance(value, dict) else RuntimeError
        raise refusal(f'input "{port.name}": expected an array or a list, given {type(value).__name__}')
    if array.dtype.kind in "cmM":
        raise RuntimeError(f'input "{port.name}": a tensor cannot hold {array.dtype}')
    _require_type(port, array, InvalidArgument)
    _require_shape(port, array.shape)
    return _in_place(array)


def _sequence(port: TensorInfo, value: Any) -> list[NDArray[Any]]:
    if isinstance(value, np.ndarray):
        raise InvalidArgument(f'input "{port.name}": expected a list of arrays, given one array')
    if not isinstance(value, list | tuple) or not all(isinstance(item, np.ndarray) for item in value):
        raise RuntimeError(f'input "{port.name}": expected a list of arrays')
    for array in value:
        _require_type(port, array, RuntimeError)
    return [_in_place(array) for array in value]


def _map(port: TensorInfo, value: Any) -> dict[Any, Any]:
    if not isinstance(value, dict):
        refusal = InvalidArgument if isinstance(value, np.ndarray) else RuntimeError
        raise refusal(f'input "{port.name}": expected a dict, given {type(value).__name__}')
    return value


def _cast(port: TensorInfo, value: object) -> NDArray[Any]:
    """Python's numbers and lists have no element type, and so take the input's."""
    dtype = object if port.dtype == "string" else dtype_named(port.dtype)
    try:
        array = np.array(value, dtype)
        if dtype is object and any(isinstance(item, list) for item in array.flat):
            raise ValueError("its rows differ in length")
    except (ValueError, TypeError, OverflowError) as error:
        raise RuntimeError(
            f'input "{port.name}": cannot make a {port.declared_type} of it: {error}'
        ) from None
    return array


def _require_type(port: TensorInfo, array: NDArray[Any], refusal: type[Exception]) -> None:
    if (given := name_of(array.dtype)) != port.dtype:
        raise refusal(f'input "{port.name}": expected the data type {port.declared_type}, given {given}')


def _require_shape(port: TensorInfo, shape: tuple[int, ...]) -> None:
    declared = port.declared_shape
    if not declared:  # as in ONNX Runtime, a declared scalar may have any shape
        return
    if len(shape) != len(declared):
        fault = "rank"
    elif any(isinstance(size, int) and size != given for size, given in zip(declared, shape, strict=True)):
        fault = "dimensions"
    else:
        return
    raise InvalidArgument(
        f'input "{port.name}" has invalid {fault}: expected shape {list(declared)}, given {list(shape)}'
    )


def _in_place(array: NDArray[Any]) -> NDArray[Any]:
    if name_of(array.dtype) != "string":
        return dense(array)
    # An array of bytes holds UTF-8. Any other object stands for its str(), even if it is a bytes.
    if array.dtype.kind == "S":
        texts = [item.decode(errors="surrogateescape") for item in array.flat]
    else:
        texts = list(map(str, array.flat))
    return np.array(texts, object).reshape(array.shape)
