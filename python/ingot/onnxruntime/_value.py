"""OrtValue: a tensor, a sequence or an empty optional, held in NumPy's arrays."""

import operator
import warnings
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._tensor_info import TensorInfo
from ._absent import refuse
from ._devices import CPU_MEMORY, OrtMemoryInfo, require_cpu
from ._types import ElementType, dense, find_type, name_of, numeric_type

RETURNED_AS_BYTES = "float8_e4m3fn"
"""As ONNX Runtime does. It refuses the other types that NumPy lacks, which we take from ml_dtypes."""
_DLPACK_CPU = (1, 0)


class OrtValue:
    """Made by the class methods, or by a run. It shares the memory of an array that is dense."""

    _content: NDArray[Any] | list[NDArray[Any]] | None
    """A tensor has the carrier of its element type."""
    _element: ElementType
    _type_of_maps: str | None = None
    """Set where the content is a ZipMap's list of dicts."""

    def __init__(self, ortvalue: "OrtValue", numpy_obj: object = None, session: object = None) -> None:
        if not isinstance(ortvalue, OrtValue):
            raise ValueError("expected an OrtValue; to make one, call OrtValue.ortvalue_from_numpy")
        self._content, self._element = ortvalue._content, ortvalue._element
        self._type_of_maps = ortvalue._type_of_maps

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        require_cpu(device_type)
        if not isinstance(numpy_obj, np.ndarray):
            raise RuntimeError(f"expected a NumPy array, given {type(numpy_obj).__name__}")
        element = numeric_type(numpy_obj.dtype)
        return cls._of(dense(numpy_obj).view(element.carrier), element)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], /, onnx_element_type: int) -> Self:
        """Takes the array's bits as elements of that type, such as bfloat16."""
        element = numeric_type(onnx_element_type)
        if data.itemsize != np.dtype(element.carrier).itemsize:
            raise RuntimeError(f"elements of {data.dtype} do not have the size of {element.name}")
        return cls._of(dense(data).view(element.carrier), element)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: int | DTypeLike,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> Self:
        if memory_info is not None and (device_type, device_id, vendor_id) != ("cpu", 0, -1):
            warnings.warn("memory_info decides the device, so the other arguments do not", stacklevel=2)
        if memory_info is not None:
            device_type = "cpu" if memory_info.name == CPU_MEMORY.name else memory_info.name
        require_cpu(device_type)
        element = numeric_type(element_type)
        return cls._of(np.zeros(_sizes(shape), element.carrier), element)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        """From a tensor of any library, or from a capsule."""
        producer: Any = data
        if not hasattr(data, "__dlpack__"):
            producer = SimpleNamespace(__dlpack__=lambda **_: data, __dlpack_device__=lambda: _DLPACK_CPU)
        array = np.from_dlpack(producer)
        if not array.flags.c_contiguous:
            raise RuntimeError("expected a contiguous tensor, since an OrtValue shares its memory")
        element = numeric_type(array.dtype)
        if producer is not data:  # NumPy guesses that a capsule from before DLPack 1.0 is read-only
            array = _array_at(array.ctypes.data, array.shape, element, owner=array)
        return cls._of(array, element)

    @classmethod
    def ort_value_from_sparse_tensor(cls, sparse_tensor: object) -> Self:
        refuse("SparseTensor")

    def as_sparse_tensor(self) -> object:
        refuse("SparseTensor")

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._content, list) and self._type_of_maps is None

    def is_sparse_tensor(self) -> bool:
        return False

    def device_name(self) -> str:
        return "cpu"

    def data_type(self) -> str:
        if self._type_of_maps is not None:
            return self._type_of_maps
        return f"seq({self._element.tensor()})" if self.is_tensor_sequence() else self._element.tensor()

    def element_type(self) -> int:
        return self._element.number

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def tensor_size_in_bytes(self) -> int:
        return self._tensor().nbytes

    def data_ptr(self) -> int:
        tensor = self._tensor()
        return tensor.ctypes.data if tensor.size else 0

    def numpy(self) -> NDArray[Any]:
        """A view of the same memory."""
        return as_returned(self._element.typed(self._tensor())).view()

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        """Copies in as many elements as this has, of the same type."""
        if isinstance(data, np.ndarray):
            source, given = data, data.dtype.name
        elif isinstance(data, OrtValue):
            source, given = data._tensor(), data._element.name
        else:
            raise TypeError(f"expected a NumPy array or an OrtValue, given {type(data).__name__}")
        target = self._tensor()
        if given not in (self._element.name, self._element.carrier) or source.size != target.size:
            raise RuntimeError(
                f"expected {target.size} elements of {self._element.name}, given {source.size} of {given}"
            )
        np.copyto(target, dense(source).view(target.dtype).reshape(target.shape))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        if not self.is_tensor():
            raise BufferError("DLPack holds only tensors")
        return self._element.typed(self._tensor()).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    # In ONNX Runtime this class wraps one of its extension module, and libraries reach for that one.

    @property
    def _ortvalue(self) -> Self:
        return self

    def _get_c_value(self) -> Self:
        return self

    def to_dlpack(self) -> Any:
        return self.__dlpack__()

    @classmethod
    def _of(cls, content: NDArray[Any] | list[NDArray[Any]] | None, element: ElementType) -> Self:
        value = cls.__new__(cls)
        value._content, value._element = content, element
        return value

    def _tensor(self) -> NDArray[Any]:
        if not isinstance(self._content, np.ndarray):
            raise RuntimeError(
                f"this OrtValue is {'a sequence' if self.has_value() else 'empty'}, not a tensor"
            )
        return self._content

    def _for_context(self) -> NDArray[Any] | list[NDArray[Any]] | None:
        return self._element.typed(self._content) if isinstance(self._content, np.ndarray) else self._content


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    if len(src) != len(dst):
        raise RuntimeError(f"expected as many destinations as sources, given {len(dst)} and {len(src)}")
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)


def value_of_output(port: TensorInfo, result: Any) -> OrtValue:
    """The result has the last word on its type, since a file need not declare one."""
    if isinstance(result, np.ndarray):
        element = find_type(name_of(result.dtype))
        return OrtValue._of(result.view(element.carrier), element)
    if port.key_dtype or (result and isinstance(result[0], dict)):
        maps = OrtValue._of(result, find_type("float32"))
        key = port.key_dtype or ("string" if isinstance(next(iter(result[0])), str) else "int64")
        maps._type_of_maps = f"seq(map({key},tensor(float)))"
        return maps
    return OrtValue._of(result, find_type(name_of(result[0].dtype) if result else port.dtype))


def value_at(address: int, shape: Sequence[int], given_type: int | DTypeLike) -> OrtValue:
    """Over memory that the program keeps alive."""
    element, sizes = numeric_type(given_type), _sizes(shape)
    if 0 in sizes:
        return OrtValue._of(np.empty(sizes, element.carrier), element)
    if not address:
        raise RuntimeError("expected the address of the tensor's memory, given 0")
    return OrtValue._of(_array_at(address, sizes, element), element)


def as_returned(result: Any) -> Any:
    if isinstance(result, np.ndarray) and result.dtype.type.__name__ == RETURNED_AS_BYTES:
        return result.view(np.uint8)
    return result


def _sizes(shape: Sequence[int]) -> tuple[int, ...]:
    sizes = tuple(map(operator.index, shape))
    if min(sizes, default=0) < 0:
        raise RuntimeError(f"expected sizes of 0 or more, given {list(sizes)}")
    return sizes


def _array_at(
    address: int, sizes: tuple[int, ...], element: ElementType, owner: object = None
) -> NDArray[Any]:
    interface = {
        "version": 3,
        "data": (operator.index(address), False),
        "shape": sizes,
        "typestr": np.dtype(element.carrier).str,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
