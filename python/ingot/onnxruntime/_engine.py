"""What stands behind a session: it runs each feed on the variant of the model that suits it."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._context import Context
from .._errors import Error, InvalidArgumentError
from ..compiler import Source
from ._errors import run_error
from ._feeds import convert_feed, wanted_outputs
from ._maps import zip_maps
from ._options import RunOptions, SessionOptions
from ._pool import ContextPool
from ._requests import fixed_axes, read_report
from ._signature import Signature, output_args, read_metadata
from ._trace import Trace
from ._value import RETURNED_AS_BYTES, OrtValue, as_returned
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
        if pool is not None and (names is None or type(names) is list):
            try:
                run = Context.run if run_options is None else self._runner(run_options)
                results = pool.lend(run, feed, names or None)
            except (InvalidArgumentError, TypeError):
                pass  # nothing has run, and the feed needs converting or a better error
            except Error as error:
                raise run_error(error) from None
            else:
                if pool.zippers:
                    zip_maps(results, pool.zippers)
                return list(map(results.__getitem__, names) if names else results.values())
        inputs = convert_feed(self.signature, feed)
        names = wanted_outputs(self.signature, names)
        results = self._run_converted(names, inputs, run_options, {})
        return [as_returned(results[name]) for name in names]

    def run_values(
        self,
        names: list[str],
        values: Mapping[str, OrtValue],
        run_options: RunOptions | None,
        buffers: Mapping[str, Any],
    ) -> dict[str, Any]:
        """Returns the outputs that were not written straight into their `buffers`."""
        feed = {name: value._get_c_value()._for_context() for name, value in values.items()}
        pool = self._usual
        results = None if pool is None else self._attempt(pool, names, feed, run_options, buffers)
        if results is None:
            return self._run_converted(names, convert_feed(self.signature, feed), run_options, buffers)
        return results

    def end_profiling(self) -> str:
        trace, self._trace = self._trace, None
        return "" if trace is None else trace.end()

    def _prefer(self, pool: ContextPool | None) -> None:
        if self._trace is None and not self._returns_bits:
            self._usual = pool

    def _run_converted(
        self,
        names: list[str],
        inputs: dict[str, Any],
        run_options: RunOptions | None,
        buffers: Mapping[str, Any],
    ) -> dict[str, Any]:
        pool = self._variants.pool_for(inputs)
        if inputs.keys().isdisjoint(self.signature.overridable):  # which may have taken slower code
            self._prefer(pool)
        # A Context refuses a buffer that does not fit, or that overlaps another tensor.
        if buffers and (results := self._attempt(pool, names, inputs, run_options, buffers)) is not None:
            return results
        try:
            return zip_maps(pool.lend(self._runner(run_options), inputs, names), pool.zippers)
        except Error as error:
            raise run_error(error) from None

    def _attempt(
        self,
        pool: ContextPool,
        names: list[str],
        inputs: dict[str, Any],
        run_options: RunOptions | None,
        buffers: Mapping[str, Any],
    ) -> dict[str, Any] | None:
        """None if the Context refuses its arguments."""
        ports = pool.model.outputs
        out = {name: buffer for name, buffer in buffers.items() if not ports[name].data_dependent}
        try:
            return zip_maps(pool.lend(self._runner(run_options, out), inputs, names), pool.zippers)
        except InvalidArgumentError:
            return None
        except Error as error:
            raise run_error(error) from None

    def _runner(
        self, run_options: RunOptions | None, out: Mapping[str, Any] | None = None
    ) -> Callable[..., dict[str, Any]]:
        """Context.run, with these options and any profiling."""
        if not (run_options is None or isinstance(run_options, RunOptions)):
            raise TypeError(f"expected RunOptions, given {type(run_options).__name__}")
        cancellation = None if run_options is None else run_options._cancellation
        trace = self._trace
        return functools.partial(
            Context.run if trace is None else trace.run, out=out, cancellation=cancellation
        )
