"""The inputs and outputs of a model, for the extension module.

That module itself takes dense NumPy arrays of the right type, and arrays of strings. It calls these methods
for whatever is rare: other kinds of value, and mistakes.
"""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, NoReturn

import numpy as np

from ._abi import DLTensor, Handle, IngotTensorInfo, decode, items_of, library
from ._errors import InvalidArgumentError
from ._tensor_info import TensorInfo, read_info
from ._tensors import View, numpy_type, refuse_type
from ._values import OutputValue, copy_output, view_input, view_output


class Ports(ABC):
    role: ClassVar[str]

    def __init__(self, model: Handle, port_at: Callable[[Handle, int], Any]) -> None:
        self._model = model  # which owns the structs
        self._infos: dict[str, TensorInfo] = {}
        self.positions: dict[str, int | None] = {}
        """In a run's arguments. It is None for an input that the pair does without."""
        self.rows: list[tuple[str, np.dtype[Any] | None, int]] = []
        """Each port's name, its type if its value is one NumPy array of numbers, and its IngotTensorInfo."""
        self.listed = self._add(port_at)

    def _add(self, port_at: Callable[[Handle, int], Any]) -> Mapping[str, TensorInfo]:
        added = {}
        for pointer in items_of(port_at, self._model):
            port = read_info(pointer.contents)
            added[port.name] = self._infos[port.name] = port
            self.positions[port.name] = len(self.rows)
            dtype = None if port.is_sequence or port.is_map else numpy_type(port.dtype)
            self.rows.append((port.name, dtype, ctypes.addressof(pointer.contents)))
        return MappingProxyType(added)

    def as_dict(self, values: object) -> dict[str, object]:
        if not isinstance(values, Mapping):
            raise TypeError(
                f"expected the {self.role}s as a mapping from names, given {type(values).__name__}"
            )
        return dict(values.items())

    def view(self, name: str, value: object, stream: int) -> View:
        try:
            return self._view(self._infos[name], value, int(stream))
        except (BufferError, ValueError) as error:
            raise InvalidArgumentError(f'{self.role} "{name}": {error}') from None

    def refuse_name(self, name: str) -> NoReturn:
        known = ", ".join(f'"{port}"' for port in self._infos) or "none"
        raise InvalidArgumentError(f'the model has no {self.role} "{name}"; it has {known}')

    @staticmethod
    @abstractmethod
    def _view(port: TensorInfo, value: object, stream: int) -> View: ...


class InputPorts(Ports):
    role = "input"
    _view = staticmethod(view_input)

    def __init__(self, model: Handle) -> None:
        super().__init__(model, library().ingot_model_input)
        self.overridable = self._add(library().ingot_model_overridable)
        self.positions |= dict.fromkeys(map(decode, items_of(library().ingot_model_unused_input, model)))
        constants = (
            read_info(pointer.contents) for pointer in items_of(library().ingot_model_constant, model)
        )
        self.constants = MappingProxyType({port.name: port for port in constants})

    def refuse_name(self, name: str) -> NoReturn:
        if name in self.constants:
            raise InvalidArgumentError(
                f'the default of input "{name}" is compiled in as a constant; '
                f"to pass another value, compile with --overridable {name}"
            )
        super().refuse_name(name)


class OutputPorts(Ports):
    role = "output"
    _view = staticmethod(view_output)

    def __init__(self, model: Handle) -> None:
        super().__init__(model, library().ingot_model_output)

    def refuse_to_return(self, name: str) -> NoReturn:
        if IngotTensorInfo.from_address(self.rows[self.positions[name] or 0][2]).is_state:
            state = self._infos[name].bound_to
            raise InvalidArgumentError(f'output "{name}" becomes a state; read it with get_state("{state}")')
        if self._infos[name].bound_to is not None:
            raise InvalidArgumentError(f'output "{name}" is a cache, which only `out` can take')
        refuse_type(self._infos[name].dtype)

    def copy(self, tensor: int) -> OutputValue:
        """Takes the address of an output that a Context owns."""
        return copy_output(DLTensor.from_address(tensor))
