"""The extension module, whose sources are in python/native. Addresses are ints."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from numpy.typing import NDArray

from ._abi import Handle
from ._ports import InputPorts, OutputPorts
from ._tensor_info import Key
from ._tensors import SupportsDLPack
from ._values import InputValue, OutputValue

def initialize(
    run: int,
    infer_shapes: int,
    check: Callable[[int], None],
    invalid_argument_error: type[Exception],
    ctrl_c_raises: Callable[[], bool],
    main_thread: int,
    /,
) -> None: ...
def cancel(cancellation: int, /) -> None: ...
def encode_strings(strings: list[object], /) -> tuple[bytes, bytes]: ...
def decode_strings(tensor: int, /) -> NDArray[Any]: ...
def encode_map(entries: dict[Any, Any], key_dtype: str, dtype: str, /) -> tuple[bytes, object, object]: ...
def zip_rows(keys: dict[Key, None], matrix: NDArray[Any], /) -> list[dict[Key, float]]: ...

class Runner:
    """Owns a Context's handle. `with` waits for this thread's turn, and lends the handle."""

    def __init__(
        self,
        handle: Handle,
        inputs: InputPorts,
        outputs: OutputPorts,
        device: tuple[int, int],
        keeps_spares: bool,
        takes_turns_with: Runner = ...,
        /,
    ) -> None: ...
    def run(
        self,
        inputs: Mapping[str, InputValue],
        outputs: Iterable[str] | None,
        out: Mapping[str, SupportsDLPack] | None,
        stream: int,
        cancellation: int,
        profile: bool,
        /,
    ) -> dict[str, OutputValue]: ...
    def infer_shapes(self, inputs: Mapping[str, InputValue], /) -> dict[str, tuple[int, ...]]: ...
    def spare_bytes(self) -> int: ...
    def release_spares(self) -> None: ...
    def close(self) -> None: ...
    def __enter__(self) -> Handle: ...
    def __exit__(self, *exception: object) -> None: ...
