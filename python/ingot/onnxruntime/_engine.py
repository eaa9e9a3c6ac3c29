"""What stands behind a session: it runs each feed on the variant of the model that suits it."""

import functools
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from .._context import Context
from .._errors import Error, InvalidArgumentError
from ..compiler import Source
from ._errors import run_error
from ._feeds import convert_feed, wanted_outputs
from ._options import RunOptions, SessionOptions
from ._pool import ContextPool
from ._requests import fixed_axes, read_report
from ._signature import Signature, output_args, read_metadata
from ._trace import Trace
from ._value import RETURNED_AS_BYTES, as_returned
from ._variants import Variants


class Engine:
    """It pickles as its source and options, so each process finds or compiles code for its own CPU."""

    def __init__(self, source: Source, options: SessionOptions) -> None:
        self._options = options
        report = read_report(source)
        self.signature = Signature(report, fixed_axes(report, options))
        self.metadata = read_metadata(report)
        self._returns_bits = any(port.dtype == RETURNED_AS_BYTES for port in self.signature.outputs.values())
        self._trace = Trace(options.profile_file_prefix) if options.enable_profiling else None
        self.profiling_start_ns = self._trace.start_ns if self._trace else 0

        self._variants = Variants(source, self.signature, options.intra_op_num_threads)
        first = self._variants.first
        self.output_args = output_args(self.signature, None if first is None else first.model.outputs)
        self._usual: ContextPool | None = None  # the one that a call tries with its feed as it is
        self._prefer(first)
        if self._trace is not None:
            self._trace.add("session_initialization", 0, self._trace.now())

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self._variants.source, self._options)

    def run(
        self, names: Iterable[str] | None, feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        pool = self._usual
        if pool is not None and run_options is None and (names is None or type(names) is list):
            try:
                results = pool.lend(Context.run, feed, names or None)
            except (InvalidArgumentError, TypeError):
                pass  # nothing has run, and the feed needs converting or a better error
            except Error as error:
                raise run_error(error) from None
            else:
                return list(map(results.__getitem__, names) if names else results.values())
        inputs = convert_feed(self.signature, feed)
        names = wanted_outputs(self.signature, names)
        results = self.execute(inputs, names, run_options)
        return [as_returned(results[name]) for name in names]

    def execute(
        self,
        inputs: dict[str, Any],
        names: list[str],
        run_options: RunOptions | None,
        buffers: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Runs on a converted feed. Returns the outputs that could not be written straight into `buffers`."""
        if not isinstance(run_options, RunOptions | None):
            raise TypeError(f"expected RunOptions, given {type(run_options).__name__}")
        pool = self._variants.pool_for(inputs)
        if inputs.keys().isdisjoint(self.signature.overridable):  # which may have taken slower code
            self._prefer(pool)

        method: Callable[..., dict[str, Any]] = Context.run if self._trace is None else self._trace.run
        run = functools.partial(method, cancellation=run_options._cancellation if run_options else None)
        try:
            if buffers:
                ports = pool.model.outputs
                out = {name: buffer for name, buffer in buffers.items() if not ports[name].data_dependent}
                with suppress(InvalidArgumentError):  # a buffer overlaps another tensor, or does not fit
                    return pool.lend(functools.partial(run, out=out), inputs, names)
            return pool.lend(run, inputs, names)
        except Error as error:
            raise run_error(error) from None

    def end_profiling(self) -> str:
        trace, self._trace = self._trace, None
        return "" if trace is None else trace.end()

    def _prefer(self, pool: ContextPool | None) -> None:
        if self._trace is None and not self._returns_bits:
            self._usual = pool
