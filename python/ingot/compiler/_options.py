"""Checks keyword options, and spells them as the flags of `ingot compile`."""

import json
import math
import operator
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

from ._errors import CompileUsageError, ModelRefusedError

FilePath: TypeAlias = str | os.PathLike[str] | os.PathLike[bytes]
Names: TypeAlias = str | Iterable[str]
FilePaths: TypeAlias = FilePath | Iterable[FilePath]
Shapes: TypeAlias = Mapping[str, Sequence[int | Literal["?"] | None]]
Options: TypeAlias = dict[str, Any]
"""By keyword, each in the one form that `checked_options` gives it, and none that is unset."""


class LoadOptions(TypedDict, total=False):
    """The options of `compile` that decide what the pair holds."""

    config: FilePath | None
    target: str | None
    weights: Literal["f16", "int8", "int4"] | None
    quantize: Literal["int8"] | None
    calibration: FilePaths | None
    max_error: float | None
    choices: FilePath | None
    bind: FilePath | None
    only_output: Names | None
    separate_dim: Names | None
    skip_padding: str | None
    overridable: Names | None
    cache: Names | Mapping[str, str] | None
    state: Names | Mapping[str, str] | None
    kernels: FilePaths | None
    link: FilePaths | None
    tuning_records: FilePaths | None
    checked: bool | None
    opt_level: int | None
    optimize: Literal["speed", "size"] | None
    disabled_pass: Names | None
    input_shapes: Shapes | None
    dim: Mapping[str, int] | None


def _expect(holds: bool, wanted: str, value: object) -> None:
    if not holds:
        raise ValueError(f"expected {wanted}, given {value!r}")


def _truth(value: Any) -> bool:
    _expect(isinstance(value, bool), "True or False", value)
    return value


def _size(value: Any) -> int:
    is_integer = hasattr(value, "__index__") and not isinstance(value, bool)
    _expect(is_integer and 0 <= value < 1 << 63, "an integer from 0 up", value)
    return operator.index(value)


def _amount(value: Any) -> float:
    is_number = hasattr(value, "__float__") and not isinstance(value, bool)
    _expect(is_number and 0 <= value < math.inf, "a number from 0 up", value)
    return float(value)


def _text(value: Any) -> str:
    is_text = isinstance(value, str) and value != "" and "\0" not in value
    _expect(is_text, "a string that is not empty and has no NUL", value)
    os.fsencode(value)  # refuses a surrogate that stands for no byte
    return str(value)


def path_of(value: Any) -> str:
    return _text(os.fsdecode(value))


def _each(check: Callable[[Any], str]) -> Callable[[Any], list[str]]:
    return lambda value: list(map(check, [value] if isinstance(value, str | bytes | os.PathLike) else value))


def _by_name(check: Callable[[Any], object]) -> Callable[[Any], dict[str, object]]:
    def check_all(value: Any) -> dict[str, object]:
        _expect(isinstance(value, Mapping) and all(isinstance(name, str) for name in value), "a dict", value)
        return {name: check(value[name]) for name in sorted(value)}

    return check_all


def _shape(value: Any) -> list[int]:
    _expect(not isinstance(value, str | bytes), "a list of sizes", value)
    return [-1 if size in (None, "?", -1) else _size(size) for size in value]


def _links(value: Any) -> list[str]:
    return _each(_text)(map("=".join, value.items()) if isinstance(value, Mapping) else value)


CHECKS: dict[str, Callable[[Any], object]] = {
    "bind": path_of,
    "cache": _links,
    "calibration": _each(path_of),
    "checked": _truth,
    "choices": path_of,
    "config": path_of,
    "depfile": path_of,
    "dim": _by_name(_size),
    "disabled_pass": _each(_text),
    "dump_code": _each(_text),
    "emit": _text,
    "explain": _each(_text),
    "force": _truth,
    "input_shapes": _by_name(_shape),
    "kernels": _each(path_of),
    "link": _each(path_of),
    "max_error": _amount,
    "only_output": _each(_text),
    "opt_level": _size,
    "optimize": _text,
    "overridable": _each(_text),
    "print_ir_after": _each(_text),
    "print_pass_times": _truth,
    "quantize": _text,
    "quiet": _truth,
    "save_choices": path_of,
    "separate_dim": _each(_text),
    "skip_padding": _text,
    "state": _links,
    "target": _text,
    "tuning_records": _each(path_of),
    "verbose": _truth,
    "weights": _text,
}
FILE_OPTIONS = ("bind", "calibration", "choices", "kernels", "link", "tuning_records")
CONFIG_OPTIONS = {*LoadOptions.__annotations__, "dump_code", "emit", "force", "save_choices"} - {"config"}
# These two flags split and trim their text.
_ODD_NAMES = {"dim": r"\A\Z|\A[\s[]|\s\Z|[,\0]", "input_shapes": r"\A\Z|\A[\s,]|\s\Z|:\s*\[|\0"}


def checked_options(options: Mapping[str, Any], known: Collection[str] = CHECKS) -> Options:
    result = {}
    for name, value in sorted(options.items()):
        if name not in known:
            raise CompileUsageError(f"unknown option {name!r}", f"the options are {', '.join(sorted(known))}")
        try:
            if value is not None and (form := CHECKS[name](value)) not in ([], {}):
                result[name] = form
        except (TypeError, ValueError) as error:
            raise CompileUsageError(f"{name}: {error}") from None
    return result


def map_files(options: Options, function: Callable[[Any], object]) -> Options:
    """Replaces each file that the options name."""
    files = {name: options[name] for name in FILE_OPTIONS if name in options}
    return options | {
        name: list(map(function, value)) if isinstance(value, list) else function(value)
        for name, value in files.items()
    }


def paths_in(options: Options) -> list[str]:
    paths = [options[name] for name in ("config", "depfile", "save_choices") if name in options]
    map_files(options, paths.append)
    return paths


def with_config_read(options: Options) -> Options:
    """As the command does, takes from the file whatever the other options leave unset."""
    if "config" not in options:
        return options
    given = dict(options)
    defaults = _read_config(Path(given.pop("config")))
    if "choices" in given:
        defaults = {name: defaults[name] for name in defaults.keys() - {"calibration", "save_choices"}}
    shapes = defaults.keys() & given.keys() & {"dim", "input_shapes"}
    return checked_options(defaults | given | {name: defaults[name] | given[name] for name in shapes})


def _read_config(path: Path) -> Options:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        _expect(len(dict(pairs)) == len(pairs), "each key once", [key for key, _ in pairs])
        return dict(pairs)

    try:
        config = json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
        _expect(isinstance(config, dict), "an object", config)
        config.pop("$schema", None)
        version = config.pop("version", 1)
        _expect(version == 1, "format version 1", version)
        names = {_flag_name(name): name for name in sorted(CONFIG_OPTIONS)}
        for key, value in config.items():
            _expect(key in names, f"one of the keys {', '.join(names)}", key)
            if value is None:
                raise ValueError(f"{key} is null; leave it out instead")
        options = checked_options({names[key]: value for key, value in config.items()})
    except OSError as error:
        raise ModelRefusedError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise ModelRefusedError(f"{path}: {error}") from None
    if "save_choices" in options:
        options["save_choices"] = str(path.parent / options["save_choices"])
    return map_files(options, lambda file: str(path.parent / file))


def flags(options: Options) -> list[str]:
    """Each value is joined to its flag, so that none is taken for a flag itself."""
    words = []
    for name, value in options.items():
        if name == "dim":
            values = [f"{dimension}={size}" for dimension, size in value.items()]
        elif name == "input_shapes":
            values = [f"{port}:[{','.join(map(str, shape))}]" for port, shape in value.items()]
        elif isinstance(value, bool):
            values = [json.dumps(value)]
        else:
            values = value if isinstance(value, list) else [value]
        words += [f"--{_flag_name(name)}={item}" for item in values]
    return words


def has_odd_names(options: Options) -> bool:
    return any(_is_odd(name, key) for name in _ODD_NAMES for key in options.get(name, ()))


def with_odd_names_in(config: Path, options: Options) -> Options:
    """Moves the names that no flag can spell to a new config file, which takes the place of any other."""
    options = dict(with_config_read(options))
    odd = {}
    for name in _ODD_NAMES:
        values = options.pop(name, {})
        odd[_flag_name(name)] = {key: value for key, value in values.items() if _is_odd(name, key)}
        options[name] = {key: value for key, value in values.items() if not _is_odd(name, key)}
    config.write_text(json.dumps(odd))
    return options | {"config": str(config)}


def _is_odd(option: str, name: str) -> bool:
    return re.search(_ODD_NAMES[option], name) is not None


def _flag_name(name: str) -> str:
    return name.replace("_", "-")
