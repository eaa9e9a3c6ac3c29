"""InferenceSession."""

import copy
import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from ._absent import refuse
from ._binding import IOBinding
from ._devices import CPU_MEMORY, OrtMemoryInfo
from ._engine import Engine
from ._feeds import require_inputs, wanted_outputs
from ._options import RunOptions, SessionOptions
from ._providers import CPU, OrtEpDevice, ProviderOptions, Providers, check_providers
from ._requests import check_options, open_source, save_optimized_model
from ._signature import ModelMetadata, NodeArg, node_args
from ._value import OrtValue, value_of_output

if TYPE_CHECKING:
    from concurrent.futures import Executor


class InferenceSession:
    """A model, compiled through the cache. Many threads may run it at once, and it pickles by content.

    The private attributes have ONNX Runtime's names, because libraries read them. It has no others, so a
    subclass that works there finds none of its own names taken.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"expected a model's path or bytes, given {type(path_or_bytes).__name__}")
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError(f"expected SessionOptions, given {type(sess_options).__name__}")
        model = path_or_bytes if isinstance(path_or_bytes, bytes) else os.fsdecode(path_or_bytes)
        self._model_path = model if isinstance(model, str) else None
        self._model_bytes = model if isinstance(model, bytes) else None
        self._enable_fallback = int(kwargs.get("enable_fallback", 1)) == 1
        check_providers(providers, provider_options, fall_back=self._enable_fallback)
        self._providers = [CPU]
        self._provider_options: dict[str, dict[str, str]] = {CPU: {}}

        options = SessionOptions() if sess_options is None else copy.copy(sess_options)
        self._sess_options = options
        check_options(options)
        source = open_source(model, options)
        self._sess = Engine(source, copy.copy(options))
        if options.optimized_model_filepath:
            save_optimized_model(source, options)
        self._inputs_meta = node_args(self._sess.signature.inputs)
        self._outputs_meta = self._sess.output_args
        self._overridable_initializers = node_args(self._sess.signature.overridable)
        self._model_meta = self._sess.metadata

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Returns those outputs, or all if none is named, as new arrays."""
        return self._sess.run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        signature = self._sess.signature
        names = wanted_outputs(signature, output_names)
        results = self._sess.run_values(names, input_dict_ort_values, run_options, {})
        return [value_of_output(signature.outputs[name], results[name]) for name in names]

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Returns at once. Another thread calls `callback(outputs, user_data, error)`, with "" for none."""
        require_inputs(self._sess.signature, input_feed)
        names, feed = list(output_names or ()), dict(input_feed)

        def run_and_call_back() -> None:
            try:
                outputs, message = self._sess.run(names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error) or type(error).__name__
            try:
                callback(outputs, user_data, message)
            except Exception as error:  # which the executor would keep to itself
                sys.excepthook(type(error), error, error.__traceback__)

        _executor().submit(run_and_call_back)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if iobinding._engine is not self._sess:
            raise ValueError("this IOBinding belongs to another session")
        iobinding._run(run_options)

    def create_ortvalue_from_shape_and_type(
        self,
        shape: Sequence[int],
        element_type: int | DTypeLike,
        device_type: str,
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type, device_id, vendor_id)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._overridable_initializers

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def end_profiling(self) -> str:
        """Writes the profile, and returns its file's name. That is "" unless `enable_profiling` was set."""
        return self._sess.end_profiling()

    def get_profiling_start_time_ns(self) -> int:
        return self._sess.profiling_start_ns

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(self, providers: Providers = None, provider_options: ProviderOptions = None) -> None:
        check_providers(providers, provider_options, fall_back=False)

    def enable_fallback(self) -> None:
        self._enable_fallback = True

    def disable_fallback(self) -> None:
        self._enable_fallback = False

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [CPU_MEMORY for _ in self._inputs_meta]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [CPU_MEMORY for _ in self._outputs_meta]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice() for _ in self._inputs_meta]

    def get_provider_graph_assignment_info(self) -> object:
        refuse("get_provider_graph_assignment_info")

    def run_with_ortvaluevector(self, *arguments: object) -> None:
        refuse("run_with_ortvaluevector (call run_with_ort_values)")

    # These only concern the providers of GPUs and NPUs.
    def get_tuning_results(self) -> list[object]:
        return []

    def set_tuning_results(self, results: object, *, error_on_invalid: bool = False) -> None: ...
    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None: ...
    def release_captured_graph(self, graph_annotation_id: int = 0) -> None: ...


@functools.cache
def _executor() -> "Executor":
    from concurrent.futures import ThreadPoolExecutor  # which few programs need, and is slow to import

    return ThreadPoolExecutor(thread_name_prefix="ingot")


os.register_at_fork(after_in_child=_executor.cache_clear)  # a child has none of its threads
