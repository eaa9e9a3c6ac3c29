"""SessionOptions and RunOptions, which record what a program asks for. _requests.py says what comes of it."""

import copy
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from .._context import Cancellation
from ._absent import refuse
from ._enums import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, OrtExecutionProviderDevicePolicy
from ._errors import InvalidArgument
from ._providers import CPU, OrtEpDevice


def _as_kind(kind: type, name: str, value: Any) -> Any:
    if kind is bool and (value is None or hasattr(value, "__bool__")):
        return bool(value)
    if kind is int and hasattr(value, "__index__"):
        return operator.index(value)
    if kind is str and isinstance(value, bytes):
        return value.decode()
    if not isinstance(value, kind):
        raise TypeError(f"expected {name} to be of type {kind.__name__}, given {type(value).__name__}")
    return value


class _Options:
    """Each public attribute of the class is a setting's default, and gives the setting its type."""

    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""

    def __init__(self) -> None:
        self._config: dict[str, str] = {}

    def __setattr__(self, name: str, value: object) -> None:
        default = getattr(self, name, None)
        if not name.startswith("_") and isinstance(default, int | str):
            value = _as_kind(type(default), name, value)
        elif not name.startswith("_") and type(self).__module__ == __name__:  # a subclass may add its own
            raise AttributeError(f"{type(self).__name__} has no setting {name!r}")
        super().__setattr__(name, value)

    def _add_entry(self, key: str, value: str) -> None:
        if not key:
            raise RuntimeError("the key of a config entry is empty")
        self._config[_as_kind(str, "the key", key)] = _as_kind(str, "the value", value)

    def _entry(self, key: str) -> str:
        if key not in self._config:
            raise RuntimeError(f"these {type(self).__name__} have no config entry {key!r}")
        return self._config[key]


class SessionOptions(_Options):
    intra_op_num_threads = 0
    enable_profiling = False
    profile_file_prefix = "onnxruntime_profile_"
    optimized_model_filepath = ""

    # These only tune ONNX Runtime.
    enable_cpu_mem_arena = True
    enable_mem_pattern = True
    enable_mem_reuse = True
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads = 0
    use_deterministic_compute = False
    use_per_session_threads = True

    def __init__(self) -> None:
        super().__init__()
        self._sizes_by_name: dict[str, int] = {}
        self._sizes_by_denotation: dict[str, int] = {}
        self._external_data: dict[str, bytes] = {}
        self._replaced_initializers: list[str] = []
        self._has_providers = False
        self._load_cancelled = False

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._sizes_by_name[_as_kind(str, "the name", name)] = operator.index(size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        self._sizes_by_denotation[_as_kind(str, "the denotation", denotation).lower()] = operator.index(size)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._add_entry(key, value)

    def get_session_config_entry(self, key: str, /) -> str:
        return self._entry(key)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int], /
    ) -> None:
        if not len(names) == len(buffers) == len(lengths):
            raise RuntimeError("expected as many buffers and lengths as names of files")
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._external_data[name] = memoryview(buffer).cast("B")[:length].tobytes()

    def add_initializer(self, name: str, value: object, /) -> None:
        self._replaced_initializers.append(name)

    def add_external_initializers(self, names: list[str], values: list[object], /) -> None:
        self._replaced_initializers.extend(names)

    def register_custom_ops_library(self, path: str, /) -> None:
        refuse(f"a library of custom operators ({path})")

    def set_load_cancellation_flag(self, cancel: bool, /) -> None:
        self._load_cancelled = bool(cancel)

    def add_provider(self, name: str, options: Mapping[str, str], /) -> None:
        if name != CPU:
            raise InvalidArgument(f"the provider {name!r} is not available; Ingot runs models as {CPU}")
        self._has_providers = True

    def add_provider_for_devices(self, devices: Sequence[OrtEpDevice], options: Mapping[str, str], /) -> None:
        for device in devices:
            self.add_provider(device.ep_name, options)

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy, /) -> None:
        self._has_providers = True

    def set_provider_selection_policy_delegate(self, delegate: Callable[..., object], /) -> None:
        self._has_providers = True

    def has_providers(self) -> bool:
        return self._has_providers

    # ONNX Runtime calls such a function only for an EPContext node, which the compiler refuses.
    def set_ep_context_data_read_func(self, read_func: Callable[..., None], max_data_size: int) -> None: ...
    def clear_ep_context_data_read_func(self) -> None: ...

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        return twin


class RunOptions(_Options):
    only_execute_path_to_fetches = False

    def __init__(self) -> None:
        super().__init__()
        self._cancellation = Cancellation()

    @property
    def terminate(self) -> bool:
        """While true, runs with these options fail, including those under way. Any thread may set it."""
        return self._cancellation.cancelled

    @terminate.setter
    def terminate(self, stop: bool) -> None:
        if stop:
            self._cancellation.cancel()
        elif self.terminate:
            self._cancellation = Cancellation()

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._add_entry(key, value)

    def get_run_config_entry(self, key: str, /) -> str:
        return self._entry(key)

    def add_active_adapter(self, adapter: object, /) -> None:
        refuse("a LoRA adapter")
