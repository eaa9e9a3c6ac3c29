"""ingot.compile: the command `ingot compile` as a function."""

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal, TypedDict, cast

from ._errors import CompileError, CompileUsageError, ModelRefusedError
from ._locks import remove_abandoned, temporary_folder
from ._options import (
    CHECKS,
    FilePath,
    FilePaths,
    Names,
    Options,
    Shapes,
    checked_options,
    flags,
    has_odd_names,
    path_of,
    paths_in,
    with_config_read,
    with_odd_names_in,
)
from ._program import run
from ._samples import Samples, as_paths
from ._source import UNNAMED, AnyModel, lacks_a_rank, path_or_bytes


class Stage(TypedDict):
    stage: str
    time_ms: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class CompileReport:
    """The report of `ingot compile --json`, which schemas/compile.schema.json describes."""

    files: list[str]
    """Those written: the library, its graph, header or ES module, then any dumps, choices and depfile."""
    files_read: list[str]
    kernels: int
    kernel_calls: int
    arena_bytes: int
    weight_bytes: int
    footprint: dict[str, int | None] | None
    """The flash and RAM that a static library needs."""
    quantization: dict[str, Any] | None = dataclasses.field(repr=False)
    """Each layer's precision and error, the outputs' error, and the speedup."""
    tuning_records: int
    target_keys: list[str]
    tunables: list[dict[str, Any]] = dataclasses.field(repr=False)
    compile_ms: float
    stages: list[Stage] = dataclasses.field(repr=False)
    explanations: list[dict[str, Any]] = dataclasses.field(repr=False)


def compile(
    model: AnyModel | Sequence[FilePath],
    prefix: FilePath,
    *,
    emit: Literal["pair", "static"] | None = None,
    depfile: FilePath | None = None,
    force: bool | None = None,
    config: FilePath | None = None,
    target: str | None = None,
    weights: Literal["f16", "int8", "int4"] | None = None,
    quantize: Literal["int8"] | None = None,
    calibration: Samples | None = None,
    max_error: float | None = None,
    save_choices: FilePath | None = None,
    choices: FilePath | None = None,
    bind: FilePath | None = None,
    only_output: Names | None = None,
    separate_dim: Names | None = None,
    skip_padding: str | None = None,
    overridable: Names | None = None,
    cache: Names | Mapping[str, str] | None = None,
    state: Names | Mapping[str, str] | None = None,
    kernels: FilePaths | None = None,
    link: FilePaths | None = None,
    tuning_records: FilePaths | None = None,
    checked: bool | None = None,
    opt_level: int | None = None,
    optimize: Literal["speed", "size"] | None = None,
    disabled_pass: Names | None = None,
    input_shapes: Shapes | None = None,
    dim: Mapping[str, int] | None = None,
    dump_code: Names | None = None,
    print_ir_after: Names | None = None,
    print_pass_times: bool | None = None,
    explain: Names | None = None,
    verbose: bool | None = None,
    quiet: bool | None = None,
) -> CompileReport:
    """Compiles a path, bytes or a ModelProto into PREFIX.so and PREFIX.json, or raises a CompileError.

    A list of paths gives one pair with an entry for each.
    With emit="static" it writes PREFIX.a and PREFIX.h, and for WebAssembly PREFIX.wasm and PREFIX.mjs.
    Each option is the flag of that name, and None leaves it unset. A flag that repeats takes a list. `dim` is
    as {"batch": 1}, and `input_shapes` as {"ids": [1, None]}. `calibration` also takes a dict of arrays for
    each sample. Logs and printed IR go to sys.stderr.
    """
    given = {name: value for name, value in locals().items() if name in CHECKS}
    options = checked_options(given | {"calibration": None})
    plain, others = _paths_or_bytes(model)
    try:
        output = path_of(prefix)
    except (TypeError, ValueError) as error:
        raise CompileUsageError(f"prefix: {error}") from None
    if isinstance(plain, bytes) and depfile is not None:
        raise CompileUsageError("depfile: the model is not a file", "give its path")

    with ExitStack() as stack:
        path = plain
        originals: dict[str, str] = {}

        def folder_for_samples() -> Path:
            folder = stack.enter_context(temporary_folder())
            originals.update({f"{folder}/": "", f"--calibration {folder}": "calibration", str(folder): ""})
            return folder

        try:
            options |= checked_options({"calibration": as_paths(calibration, folder_for_samples)})
            if isinstance(path, bytes):
                file = stack.enter_context(temporary_folder()) / "model.onnx"
                file.write_bytes(path)
                path = str(file)
                originals |= {path: UNNAMED, f"{file.parent}/": ""}
            if has_odd_names(options):
                file = stack.enter_context(temporary_folder()) / "config.json"
                originals[str(file)] = options.get("config", UNNAMED)
                arguments = with_odd_names_in(file, options)
            else:
                arguments = options
        except OSError as error:
            raise CompileError(
                f"cannot write a temporary file: {error.strerror}",
                "set TMPDIR to a folder that can be written and has room",
            ) from error
        try:
            report = json.loads(
                run("compile", [f"--output={output}", *flags(arguments), "--", path, *others])
            )
        except ModelRefusedError as error:
            error._rename(originals)
            error.needs_input_shapes = _needs_input_shapes(error, path, options)
            raise
        except BaseException:
            for written in (output, options.get("depfile", output)):
                remove_abandoned(Path(written).parent)
            raise

    read = (originals.get(file, file) for file in report["files_read"])
    report["files_read"] = [
        file for file in read if file != UNNAMED and str(Path(file).parent) not in originals
    ]
    _restore_bytes(report, [output, path, *others, *paths_in(options)])
    if print_pass_times:
        for stage in report["stages"]:
            print(f"{stage['stage']:<24}{stage['time_ms']:10.2f} ms")
    return CompileReport(**{field.name: report[field.name] for field in dataclasses.fields(CompileReport)})


def _paths_or_bytes(model: AnyModel | Sequence[FilePath]) -> tuple[str | bytes, list[str]]:
    """The first model, and the paths of any others."""
    if not isinstance(model, list | tuple):
        return path_or_bytes(cast("AnyModel", model)), []
    models = list(map(path_or_bytes, model))
    paths = [path for path in models if isinstance(path, str)]
    if not paths or paths != models:
        raise CompileUsageError("expected a list of paths", "an entry is named after its file")
    return paths[0], paths[1:]


def _needs_input_shapes(error: CompileError, path: str, options: Options) -> bool:
    with suppress(CompileError):
        return lacks_a_rank(error, run("inspect", ["--", path]), with_config_read(options))
    return False


def _restore_bytes(report: dict[str, Any], paths: list[str]) -> None:
    """JSON has lost the bytes that are not UTF-8. They came from these paths, or parts of them."""
    starts = {start for path in paths for start in (path, path.rpartition(".")[0], path.rpartition("/")[0])}
    lossy = {os.fsencode(start).decode(errors="replace"): start for start in sorted(starts, key=len)[::-1]}

    def restored(file: str) -> str:
        return next((lossy[start] + file[len(start) :] for start in lossy if file.startswith(start)), file)

    for field in ("files", "files_read"):
        report[field] = list(map(restored, report[field]))
