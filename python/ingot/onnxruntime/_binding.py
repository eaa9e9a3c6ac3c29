"""IOBinding: inputs and outputs that stay attached to a session from run to run."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._devices import get_ort_device_type, require_cpu
from ._errors import Fail, InvalidArgument
from ._options import RunOptions
from ._types import find_type
from ._value import OrtValue, value_at, value_of_output

if TYPE_CHECKING:
    from ._session import InferenceSession


class IOBinding:
    """A run reads the inputs' memory as it then is, and writes into the outputs'.

    As in ONNX Runtime, a failed run raises RuntimeError, whatever the cause.
    """

    def __init__(self, session: "InferenceSession") -> None:
        self._engine = session._sess
        self._inputs: dict[str, OrtValue] = {}
        self._outputs: dict[str, OrtValue] = {}
        self._unsized: set[str] = set()  # the outputs whose memory the runs allocate

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self.bind_ortvalue_input(name, OrtValue.ortvalue_from_numpy(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: int | DTypeLike,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_ortvalue_input(name, value_at(buffer_ptr, shape, element_type))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        if name not in self._engine.signature.feedable:
            raise RuntimeError(f'the model has no input "{name}"')
        self._inputs[name] = ortvalue._ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: int | DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, a run allocates the output, and later runs reuse it while it fits."""
        if buffer_ptr is None:
            get_ort_device_type(device_type)  # any will do, since the OrtValue says where the output is
            self.bind_ortvalue_output(name, OrtValue._of(None, find_type("float32")))
            return
        if element_type is None or shape is None:
            raise ValueError("an output with a buffer_ptr needs its element_type and shape")
        require_cpu(device_type)
        self.bind_ortvalue_output(name, value_at(buffer_ptr, shape, element_type))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        if name not in self._engine.signature.outputs:
            raise RuntimeError(f'the model has no output "{name}"')
        self._outputs[name] = ortvalue._ortvalue
        (self._unsized.discard if ortvalue.is_tensor() else self._unsized.add)(name)

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._unsized.clear()

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        return list(self._outputs.values())

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            copy.deepcopy(value.numpy() if value.is_tensor() else value._content)
            for value in self._outputs.values()
        ]

    # A run on the CPU is over when it returns.
    def synchronize_inputs(self) -> None: ...
    def synchronize_outputs(self) -> None: ...

    def _run(self, run_options: RunOptions | None) -> None:
        if not self._outputs:
            raise RuntimeError("no output is bound")
        buffers: dict[str, Any] = {
            name: value._for_context() for name, value in self._outputs.items() if value.is_tensor()
        }
        try:
            results = self._engine.run_values(list(self._outputs), self._inputs, run_options, buffers)
        except (ValueError, Fail, InvalidArgument) as error:
            raise RuntimeError(str(error)) from error
        for name, result in results.items():
            self._store(name, buffers.get(name), result)

    def _store(self, name: str, buffer: NDArray[Any] | None, result: Any) -> None:
        if (
            buffer is not None
            and isinstance(result, np.ndarray)
            and (result.dtype, result.shape) == (buffer.dtype, buffer.shape)
        ):
            np.copyto(buffer, result)
        elif name in self._unsized:
            self._outputs[name] = value_of_output(self._engine.signature.outputs[name], result)
        else:
            raise RuntimeError(f'output "{name}" is {_form(result)}, but was bound to {_form(buffer)}')


def _form(value: object) -> str:
    return f"{value.dtype} {list(value.shape)}" if isinstance(value, np.ndarray) else "no tensor"
