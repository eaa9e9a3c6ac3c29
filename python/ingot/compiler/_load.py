"""ingot.load: from an ONNX model to a loaded pair, through the compile cache."""

import functools
import json
import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, Unpack

from .._errors import InvalidArtifactError, UnsupportedMachineError
from .._model import Model
from ._cache import Cache, warn
from ._content import Content, compiler_digest, read_content
from ._errors import FileChangedError, ModelRefusedError
from ._options import (
    LoadOptions,
    Options,
    checked_options,
    flags,
    has_odd_names,
    map_files,
    with_config_read,
    with_odd_names_in,
)
from ._samples import files_in
from ._settings import default_target, depends_on_host, host_cpu
from ._source import AnyModel, Source, lacks_a_rank
from ._store import Store, key_of
from ._workspace import Workspace

_RETRIES = 3


def load(
    model: Source | AnyModel,
    *,
    device: str | None = None,
    device_context: int = 0,
    **options: Unpack[LoadOptions],
) -> Model:
    """Compiles an ONNX model, unless the cache has it for this compiler, target and options, and loads it.

    The options are those of `compile`; `device` and `device_context` are those of `Model`. The result pickles
    as its source and options, so that each machine loads code for its own CPU.
    """
    chosen = with_config_read(checked_options(options, LoadOptions.__annotations__))
    chosen = {name: value for name, value in chosen.items() if name in LoadOptions.__annotations__}
    if "calibration" in chosen:
        chosen["calibration"] = list(files_in(chosen["calibration"]))

    def attempt() -> Model:
        source = model if isinstance(model, Source) else Source(model)
        with Cache() as cache:
            contents = map_files(chosen, lambda path: read_content(path, cache))
            return _Request(source, contents, device, device_context, cache).load()

    for _ in range(_RETRIES):
        with suppress(FileChangedError):
            return attempt()
    return attempt()


def _unpickle(source: Source, options: Options, device: str | None) -> Model:
    with Cache() as cache:
        return _Request(source, options, device, 0, cache).load()


class _CachedModel(Model):
    _recipe: tuple[Source, Options, str | None] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        if self._recipe is not None:
            source, options, device = self._recipe
            with suppress(ModelRefusedError):  # a file was overwritten, and only the pair is left
                files = map_files(options, lambda file: file.in_memory())
                return _unpickle, (source.in_memory(), files, device)
        return object.__new__, (Model,), {"_pair": self._pair}

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


class _Request:
    """One model to load. Its options hold the contents of the files that they name."""

    def __init__(
        self, source: Source, options: Options, device: str | None, device_context: int, cache: Cache
    ) -> None:
        self._recipe = None if device_context else (source, options, device)
        self._source = source
        self._options = options | {"target": " ".join(options.get("target", default_target()).split())}
        self._open = functools.partial(_CachedModel, device=device, device_context=device_context)
        self._cache = cache
        self._is_for_host = depends_on_host(self._options["target"])
        self._key = key_of(
            compiler_digest(cache),
            host_cpu() if self._is_for_host else None,
            source._digests(),
            sorted(map_files(self._options, lambda file: (file.digest, _suffix(file))).items()),
        )

    def load(self) -> Model:
        model = self._cache.get(self._key, self._find, self._make)
        model._recipe = self._recipe
        return model

    def _find(self, store: Store) -> _CachedModel | None:
        if prefix := store.pair(self._key):
            try:
                return self._open(prefix)
            except InvalidArtifactError:  # damaged, or just evicted
                return None
            except UnsupportedMachineError:
                if self._is_for_host:
                    return None
                raise
        if refusal := store.record(self._key):
            reason, hint = json.loads(refusal)
            error = ModelRefusedError(self._context() + reason, hint)
            error.needs_input_shapes = True
            raise error
        return None

    def _make(self, store: Store) -> _CachedModel:
        workspace = Workspace(store.new_folder(self._key), self._cache)
        try:
            pair = self._compile(workspace)
        except ModelRefusedError as error:
            error.needs_input_shapes = lacks_a_rank(error, self._source._description, self._options)
            if error.needs_input_shapes:  # which every later run of the program would ask again
                reason = error.message.removeprefix(self._context())
                store.add_records(self._key, {self._key: json.dumps([reason, error.hint])})
            raise
        prefix = store.add_pair(self._key, pair)
        if prefix is None:
            warn(f"{self._source._model.name} is too large for the compile cache; raise INGOT_CACHE_SIZE")
        return self._open(prefix or pair / "model")

    def _compile(self, workspace: Workspace) -> Path:
        model = self._source._copy_to(workspace)
        options = map_files(self._options, lambda file: workspace.add(file, _suffix(file)))
        # External data is never hidden, so these names are free.
        if has_odd_names(options):
            options = with_odd_names_in(workspace.folder / ".config", options) | {"config": ".config"}
        pair = workspace.folder / ".pair"
        pair.mkdir(0o700)
        workspace.run("compile", [model, "--output=.pair/model", "--emit=pair", *flags(options)])
        (pair / "origin").write_bytes(self._origin())
        return pair

    def _origin(self) -> bytes:
        options = map_files(self._options, lambda file: file.name)
        fields = (self._source._model.name, options.pop("target"), shlex.join(flags(options)))
        return b"\0".join(os.fsencode(field).replace(b"\0", b"") for field in fields)

    def _context(self) -> str:
        return f"cannot compile {self._source._model.name}: "


def _suffix(file: Content) -> str:
    """It tells the compiler a tensor file's format."""
    return Path(file.name).suffix
