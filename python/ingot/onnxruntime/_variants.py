"""Compiles a session's model when it opens, and again for a feed that the code so far cannot take."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from .._errors import Error
from ..compiler import ModelRefusedError, Source, load
from ._environment import defaults
from ._errors import Fail, Refused
from ._pool import ContextPool
from ._signature import Signature

Shapes: TypeAlias = tuple[tuple[str, tuple[int | None, ...]], ...]

_MOST_THREADS = 1024  # the runtime's limit
_LIKELY_RANKS = (1, 2, 3, 4, 0, 5, 6)


class Variant(NamedTuple):
    shapes: Shapes = ()
    """Of the inputs whose rank the file does not settle, or none to let the compiler infer those ranks."""
    overridable: tuple[str, ...] = ()
    """The defaults that would otherwise be compiled in as constants."""


class Variants:
    def __init__(self, source: Source, signature: Signature, threads: int) -> None:
        self.source = source
        self._signature = signature
        self._threads = max(0, min(threads or defaults.threads, _MOST_THREADS))
        self._seed = defaults.seed
        self._compiled: dict[Variant, ContextPool | ModelRefusedError] = {}

        first = self._compile(Variant())
        if isinstance(first, ModelRefusedError) and not first.needs_input_shapes:
            raise Refused(str(first)) from first
        self.first = first if isinstance(first, ContextPool) else None
        """None if the model compiles only once a call has shown its inputs' ranks."""
        if signature.unranked:  # by that call, the file may hold something else
            self.source = source.in_memory()

    def pool_for(self, inputs: Mapping[str, Any]) -> ContextPool:
        refusal = None
        for shapes in self._candidates(inputs):
            outcome = self._compile(Variant(shapes))
            constants = outcome.model.constants if isinstance(outcome, ContextPool) else ()
            if overridable := tuple(name for name in constants if name in inputs):
                outcome = self._compile(Variant(shapes, overridable))
            if isinstance(outcome, ContextPool):
                return outcome
            refusal = refusal or outcome
        raise Refused(str(refusal)) from refusal

    def _candidates(self, inputs: Mapping[str, Any]) -> Iterator[Shapes]:
        """The shapes to try compiling for, from the most general."""
        misdeclared = [name for name in self._signature.scalars if name in inputs and inputs[name].ndim]
        names = self._signature.unranked + misdeclared
        given = {name: inputs[name].shape for name in names if name in inputs}
        if self.first is not None:
            ports = self.first.model.inputs
            if all(len(ports[name].shape) == len(shape) for name, shape in given.items()):
                yield ()
                return
        # Some sizes decide a rank, as the length of Reshape's list does, and so cannot stay free.
        for shapes in ({name: (None,) * len(shape) for name, shape in given.items()}, given):
            # An optional that is left out shows no rank.
            for rank in _LIKELY_RANKS:
                yield tuple((name, shapes.get(name, (None,) * rank)) for name in names)

    def _compile(self, variant: Variant) -> ContextPool | ModelRefusedError:
        """Threads may race here: the cache compiles once, and the first outcome stays."""
        if variant in self._compiled:
            return self._compiled[variant]
        shapes = dict(variant.shapes)
        for name in self._signature.overridden:
            declared = self._signature.inputs[name].declared_shape or ()
            shapes[name] = tuple(size if isinstance(size, int) else None for size in declared)
        outcome: ContextPool | ModelRefusedError
        try:
            model = load(self.source, input_shapes=shapes or None, overridable=variant.overridable or None)
            outcome = ContextPool(model, self._threads, self._seed)
        except ModelRefusedError as refusal:
            outcome = refusal.with_traceback(None)
        except Error as error:
            raise Fail(str(error)) from error
        return self._compiled.setdefault(variant, outcome)
