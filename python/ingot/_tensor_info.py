"""What a model declares about an input or output."""

from dataclasses import dataclass, field
from typing import TypeAlias

from ._abi import IngotTensorInfo, decode
from ._tensors import copy_to_array, type_name

Key: TypeAlias = int | str

_ONNX_TYPES = {"float32": "float", "float64": "double", "float8_e8m0fnu": "float8e8m0"}


@dataclass(frozen=True, kw_only=True)
class TensorInfo:
    """An input or output. For a sequence, `dtype` and the shapes are those of its tensors.

    For a map, `dtype` is that of its values.
    """

    name: str
    dtype: str
    """The name in NumPy or ml_dtypes, such as "float32" or "bfloat16", or else "string"."""
    shape: tuple[int | str, ...]
    """What the pair was compiled for. A free dimension is a name, which is a hint and binds no size."""
    data_dependent: bool
    """Whether this is an output whose shape is known only after a run."""
    bound_to: str | None
    """Of an input or output of a cache or a state, the other's name."""
    rank_varies: bool = False
    """Whether a run may give this output without its first axes. For a sequence: that any shape goes."""
    is_sequence: bool = False
    """Whether it is a list of tensors."""
    is_optional: bool = False
    """Whether it may be None."""
    has_default: bool = False
    declared_shape: tuple[int | str | None, ...] | None = field(default=None, compare=False)
    """As in the model's file: None for a free dimension without a name, and for a shape without a rank."""
    is_map: bool = False
    """Whether it is a dict."""
    key_dtype: str | None = None
    """For a map and for `keys`: "int64" or "string"."""
    keys: tuple[Key, ...] = ()
    """Of the columns, where the file gives a map for each row, as ZipMap does, and the pair a matrix."""

    @property
    def declared_type(self) -> str:
        """As ONNX spells it, such as "tensor(float)" or "optional(seq(tensor(int64)))"."""
        spelling = f"tensor({_ONNX_TYPES.get(self.dtype, self.dtype.replace('_', ''))})"
        if self.key_dtype:
            spelling = f"map({self.key_dtype},{spelling})"
        if self.is_sequence or self.keys:
            spelling = f"seq({spelling})"
        return f"optional({spelling})" if self.is_optional else spelling


def read_info(port: IngotTensorInfo) -> TensorInfo:
    sizes = enumerate(port.shape[: port.ndim])
    return TensorInfo(
        name=decode(port.name),
        dtype=type_name(port.dtype),
        shape=tuple(size if size >= 0 else decode(port.dim_names[axis]) for axis, size in sizes),
        data_dependent=bool(port.data_dependent),
        bound_to=None if port.bound_to is None else decode(port.bound_to),
        rank_varies=bool(port.rank_varies),
        is_sequence=bool(port.is_sequence),
        is_optional=bool(port.is_optional),
        has_default=bool(port.has_default),
        declared_shape=_declared_shape(port),
        is_map=bool(port.is_map),
        key_dtype=type_name(port.key_dtype) if port.key_dtype.bits else None,
        keys=tuple(copy_to_array(port.keys.contents).tolist()) if port.keys else (),
    )


def _declared_shape(port: IngotTensorInfo) -> tuple[int | str | None, ...] | None:
    if port.declared_ndim < 0:
        return None
    sizes = enumerate(port.declared_shape[: port.declared_ndim])
    return tuple(size if size >= 0 else decode(port.declared_dim_names[axis]) or None for axis, size in sizes)
