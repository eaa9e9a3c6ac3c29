"""A model's content, with its external data, and the compiler's description of it."""

import copy
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Protocol, Self, TypeAlias

from ._cache import Cache
from ._content import Bytes, Content, compiler_digest, read_content
from ._errors import CompileError, CompileUsageError, ModelRefusedError
from ._options import FilePath, Options, path_of
from ._store import Store, key_of
from ._workspace import Workspace

UNNAMED = "<bytes>"


class Serializable(Protocol):
    def SerializeToString(self) -> bytes: ...  # noqa: N802


Buffer: TypeAlias = bytes | bytearray | memoryview
AnyModel: TypeAlias = FilePath | Buffer | Serializable


def path_or_bytes(model: AnyModel) -> str | bytes:
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if hasattr(model, "SerializeToString"):
        return model.SerializeToString()
    try:
        return path_of(model)
    except TypeError:
        raise CompileUsageError(
            f"expected a path, bytes or a ModelProto, given {type(model).__name__}"
        ) from None
    except ValueError as error:
        raise CompileUsageError(f"the model's path: {error}") from None


class Source:
    """An ONNX model as it was when this was made. It pickles by content, external data included.

    `external_data` gives files' bytes by the locations that the model has for them. Any others are read from
    `folder`, which for a path is by default the model's own.

    Its files may be deleted or replaced afterwards. If one is overwritten in place, whatever has to read it
    again raises CompileError; `in_memory` guards against that.
    """

    def __init__(
        self,
        model: AnyModel,
        external_data: Mapping[str, Buffer] = MappingProxyType({}),
        folder: FilePath | None = None,
    ) -> None:
        given = {os.path.normpath(location): data for location, data in external_data.items()}
        plain = path_or_bytes(model)
        self._folder = None if folder is None else Path(os.fsdecode(folder))
        self._external: dict[str, Content] = {}
        with Cache() as cache:
            self._model = read_content(plain, cache) if isinstance(plain, str) else Bytes(UNNAMED, plain)
            self._description = _inspect(self._model, cache)
            locations = _locations(self._description)
            folders = [] if self._folder is None else [self._folder]
            if locations and not folders and isinstance(plain, str):
                self._folder = Path(plain).parent
                folders = [self._folder, Path(plain).resolve().parent]
            for location in locations:
                if location in given:
                    self._external[location] = Bytes(location, bytes(given[location]))
                elif path := _find(location, folders):
                    self._external[location] = read_content(path, cache)

    def __repr__(self) -> str:
        return f"<ingot.Source {self._model.name!r}>"

    def in_memory(self) -> Self:
        """The same model, which no longer depends on any file."""
        source = copy.copy(self)
        source._model = self._model.in_memory()
        source._external = {name: file.in_memory() for name, file in self._external.items()}
        return source

    def _digests(self) -> list[object]:
        return [self._model.digest, *((location, file.digest) for location, file in self._external.items())]

    def _copy_to(self, workspace: Workspace) -> str:
        workspace.add_external_data(self._external, self._folder)
        return workspace.add(self._model, ".onnx")


def describe(model: Source | AnyModel) -> dict[str, Any]:
    """The report of `ingot inspect MODEL --json`, through the cache."""
    source = model if isinstance(model, Source) else Source(model)
    report = json.loads(source._description)
    if "refusal" in report:
        raise ModelRefusedError(f"cannot read {source._model.name}: {report['refusal']}", report["hint"])
    return report


def lacks_a_rank(error: CompileError, description: str, options: Options) -> bool:
    """Whether the shapes of more inputs could lift this refusal."""
    report = json.loads(description)
    shapes = options.get("input_shapes", {})
    return (
        any(
            port["shape"] is None and not port.get("sequence") and port["name"] not in shapes
            for port in report.get("inputs", ())
        )
        and (not report.get("unsupported") or "kernels" in options or "only_output" in options)
        and re.search(r"\brank\b", error.message) is not None
    )


def _inspect(model: Content, cache: Cache) -> str:
    """A refusal is kept too, and not raised: a compile may not need the part that was refused."""
    key = key_of("inspect", compiler_digest(cache), model.digest)

    def make(store: Store) -> str:
        workspace = Workspace(store.new_folder(key), cache)
        name = workspace.add(model, ".onnx")
        try:
            report = workspace.run("inspect", [name])
        except ModelRefusedError as error:
            reason = error.message.removeprefix(f"cannot read {model.name}: ")
            if reason == error.message:  # not the model's fault, such as a lack of memory
                raise
            report = json.dumps({"refusal": reason, "hint": error.hint})
        store.add_records(key, {key: report})
        return report

    return cache.get(key, lambda store: store.record(key), make)


def _locations(description: str) -> list[str]:
    """Leaves out those that the compiler will refuse, so that they are neither read nor written."""
    locations = set()
    for text in json.loads(description).get("external_data", ()):
        path = Path(os.fsdecode(text.encode() if isinstance(text, str) else bytes(text)))
        if path.parts and not path.is_absolute() and not _is_hidden(path) and "\0" not in str(path):
            locations.add(str(path))
    return sorted(locations)


def _find(location: str, folders: list[Path]) -> str | None:
    """By the compiler's rules, which keep a model from taking in files that are not its own."""
    path = next(filter(os.path.isfile, (f"{folder}/{location}" for folder in folders)), None)
    if path is None or ("/" not in location and not os.path.islink(path)):  # noqa: PTH114
        return path
    file = Path(path).resolve()
    for folder in map(Path.resolve, folders):
        if file.is_relative_to(folder) and not _is_hidden(file.relative_to(folder)):
            return path
    raise ModelRefusedError(
        f"the external data {path} is a link to {file}, which is hidden or outside the model's folder",
        "save the model again with its data beside it",
    )


def _is_hidden(path: Path) -> bool:
    """Or climbs, with "..", out of its folder."""
    return any(part.startswith(".") for part in path.parts)
