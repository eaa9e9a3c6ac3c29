"""Honours or refuses each of the SessionOptions that is more than a way to tune ONNX Runtime."""

import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..compiler import CompileError, Source, describe
from ._absent import refuse
from ._errors import Fail, InvalidArgument, InvalidProtobuf, ModelLoadCanceled, NoSuchFile, Refused
from ._options import SessionOptions

# The config entries that change results or promise a file, each with the value that asks for nothing.
_INERT_VALUES = {
    "ep.context_enable": "0",
    "optimization.enable_cast_chain_elimination": "0",
    "optimization.enable_gelu_approximation": "0",
    "session.collect_node_memory_stats_to_file": "",
    "session.compile_only": "0",
    "session.disable_cpu_ep_fallback": "0",
    "session.enable_quant_qdq_cleanup": "0",
    "session.gqa_value_layout": "BNSH",
    "session.load_model_format": "ONNX",
    "session.moe.offload.min_expert_weight": "0",
    "session.moe.offload.tail_substitution_threshold": "0",
    "session.save_model_format": "ONNX",
    "session.set_denormal_as_zero": "0",
}
if platform.machine() == "aarch64":
    _INERT_VALUES["mlas.enable_gemm_fastmath_arm64_bfloat16"] = "0"

_EXTERNAL_FOLDER = "session.model_external_initializers_file_folder_path"


def check_options(options: SessionOptions) -> None:
    if options._load_cancelled:
        raise ModelLoadCanceled("the load was cancelled by set_load_cancellation_flag")
    if options._replaced_initializers:
        refuse(f"replacing the initializers {options._replaced_initializers} (make them inputs instead)")
    for key, value in options._config.items():
        if key in _INERT_VALUES and value not in ("", _INERT_VALUES[key]):
            refuse(f"the config entry {key}={value}")


def open_source(model: str | bytes, options: SessionOptions) -> Source:
    try:
        return Source(model, options._external_data, options._config.get(_EXTERNAL_FOLDER) or None)
    except CompileError as error:
        if isinstance(error.__cause__, FileNotFoundError | NotADirectoryError):
            raise NoSuchFile(str(error)) from None
        if isinstance(error.__cause__, IsADirectoryError):
            raise InvalidProtobuf(str(error)) from None
        raise Fail(str(error)) from error


def read_report(source: Source) -> dict[str, Any]:
    try:
        return describe(source)
    except CompileError as error:
        if source._model.read()[4:8] == b"ORTM":
            refuse("a model in ORT format (pass the .onnx file that it was made from)")
        if "not an ONNX model" in error.message:
            raise InvalidProtobuf(str(error)) from None
        raise Refused(str(error)) from error


def fixed_axes(report: Mapping[str, Any], options: SessionOptions) -> dict[str, dict[int, int]]:
    """The sizes that the overrides give to axes, by input. One that matches no axis does nothing."""
    shapes = {port["name"]: port["shape"] for port in report["inputs"]}
    fixed: dict[str, dict[int, int]] = {}
    for label in report["labelled_axes"]:
        name, axis = label["input"], label["axis"]
        asked = (
            options._sizes_by_name.get(label["name"]),
            options._sizes_by_denotation.get(label["denotation"].lower()),
        )
        sizes = {size for size in (*asked, shapes[name][axis]) if isinstance(size, int)}
        if len(sizes) > 1 or min(sizes, default=0) < 0:
            raise InvalidArgument(
                f'expected one size of 0 or more for axis {axis} of input "{name}", '
                f"but the model and the overrides give {sorted(sizes)}"
            )
        if sizes and asked != (None, None):
            fixed.setdefault(name, {})[axis] = sizes.pop()
    return fixed


def save_optimized_model(source: Source, options: SessionOptions) -> None:
    """Programs open that file in later runs. The model itself serves: its code is in the compile cache."""
    path = Path(options.optimized_model_filepath)
    if path.suffix.lower() == ".ort" and options._config.get("session.save_model_format") != "ONNX":
        refuse("an optimized_model_filepath in ORT format")
    if source._external:
        refuse("an optimized_model_filepath for a model with external data")
    content = source._model.read()
    try:
        # If it is the model's own file, a write that failed halfway would lose it.
        if not (path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content):
            path.write_bytes(content)
    except OSError as error:
        raise Fail(f"cannot write {path}: {error.strerror}") from None
