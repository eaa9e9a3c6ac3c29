"""A model's inputs, outputs and metadata, as ONNX Runtime reports them."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from .._tensor_info import TensorInfo

Size: TypeAlias = int | str | None
_NO_VERSION = 2**63 - 1


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    _sizes: tuple[Size, ...]

    @property
    def shape(self) -> list[Size]:
        """Empty also for a sequence, a map or an unknown rank. Programs edit it, so each is new."""
        return list(self._sizes)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


@dataclass(kw_only=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class Signature:
    """The ports that the file declares, from the report of `ingot inspect`, with the given axes fixed."""

    def __init__(self, report: Mapping[str, Any], fixed: Mapping[str, Mapping[int, int]]) -> None:
        self.inputs, self.overridable, self.outputs = (
            {port["name"]: _read_port(port) for port in report[role]}
            for role in ("inputs", "overridable", "outputs")
        )
        # The shapes in the report spell an axis without a name as "?", which is also Paddle's name for one.
        labels: dict[str, dict[int, Size]] = {}
        for label in report["labelled_axes"]:
            if label["name"]:
                labels.setdefault(label["input"], {})[label["axis"]] = label["name"]
        for name in labels.keys() | fixed.keys():
            sizes = {**labels.get(name, {}), **fixed.get(name, {})}
            shape = tuple(sizes.get(*axis) for axis in enumerate(self.inputs[name].declared_shape or ()))
            self.inputs[name] = dataclasses.replace(self.inputs[name], declared_shape=shape)
        self.overridden = list(fixed)
        self.feedable = self.inputs | self.overridable
        shapes = {name: port.declared_shape for name, port in self.inputs.items() if _is_tensor(port)}
        self.unranked = [name for name, shape in shapes.items() if shape is None]
        self.scalars = [name for name, shape in shapes.items() if shape == ()]


def node_args(ports: Mapping[str, TensorInfo]) -> list[NodeArg]:
    return [_node_arg(port, port.declared_shape) for port in ports.values()]


def output_args(signature: Signature, compiled: Mapping[str, TensorInfo] | None) -> list[NodeArg]:
    """What the file declares, completed by what the compiler found."""
    if compiled is None or signature.unranked:  # what it found holds only for the ranks that it chose
        return node_args(compiled or signature.outputs)
    names = {size for port in signature.feedable.values() for size in port.declared_shape or ()}
    return [_node_arg(port, _merged_shape(port, names)) for port in compiled.values()]


def read_metadata(report: Mapping[str, Any]) -> ModelMetadata:
    fields = report["metadata"]
    texts = ("producer_name", "graph_name", "domain", "description", "graph_description")
    return ModelMetadata(
        **{name: _text(fields[name]) for name in texts},
        version=fields["model_version"] if report["has_model_version"] else _NO_VERSION,
        custom_metadata_map={key: _text(value) for key, value in fields["properties"].items()},
    )


def _text(value: str | list[int]) -> str:
    return value if isinstance(value, str) else bytes(value).decode(errors="surrogateescape")


def _read_port(port: Mapping[str, Any]) -> TensorInfo:
    shape = port["shape"]
    return TensorInfo(
        name=port["name"],
        dtype=port.get("value_dtype", port.get("element_dtype", port["dtype"])),
        shape=(),
        data_dependent=False,
        bound_to=None,
        is_sequence=port.get("sequence", False),
        is_optional=port["dtype"] == "optional",
        is_map=port["dtype"] == "map",
        key_dtype=port.get("key_dtype"),
        declared_shape=None if shape is None else tuple(None if size == "?" else size for size in shape),
    )


def _is_tensor(port: TensorInfo) -> bool:
    return not (port.is_sequence or port.key_dtype)


def _node_arg(port: TensorInfo, shape: tuple[Size, ...] | None) -> NodeArg:
    return NodeArg(port.name, port.declared_type, shape if shape is not None and _is_tensor(port) else ())


def _merged_shape(port: TensorInfo, input_names: set[Size]) -> tuple[Size, ...] | None:
    declared = port.declared_shape
    if port.rank_varies:
        return declared
    # The compiler makes up names of its own, which mean nothing to the program.
    inferred = tuple(size if isinstance(size, int) or size in input_names else None for size in port.shape)
    if declared is None:
        return inferred
    if len(declared) != len(inferred):
        return None
    pairs = list(zip(declared, inferred, strict=True))
    if any(isinstance(said, int) and isinstance(found, int) and said != found for said, found in pairs):
        return tuple(said if said == found else None for said, found in pairs)
    return tuple(found if said is None or isinstance(found, int) else said for said, found in pairs)
