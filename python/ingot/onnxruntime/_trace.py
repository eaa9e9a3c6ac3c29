"""A session's profile, in Chrome's trace format and with the names of ONNX Runtime's events."""

import datetime
import json
import os
import threading
import time
import weakref
from pathlib import Path
from typing import Any, TextIO

from .._context import Context
from ._errors import Fail
from ._providers import CPU

_MOST_EVENTS = 1_000_000  # as in ONNX Runtime, which drops the later ones too


class Trace:
    """Its file is written by end(), or else when the session is dropped or the process exits."""

    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._origin = time.perf_counter_ns()
        self._events: list[dict[str, Any]] = []
        self._file = _create_file(prefix)
        self._write = weakref.finalize(self, _write, self._file, self._events, os.getpid())

    def now(self) -> int:
        return time.perf_counter_ns() - self._origin

    def add(self, name: str, start: int, end: int, category: str = "Session", **arguments: object) -> None:
        if len(self._events) < _MOST_EVENTS:
            thread = {"pid": os.getpid(), "tid": threading.get_native_id()}
            times = {"ts": start // 1000, "dur": end // 1000 - start // 1000}
            self._events.append(
                {"cat": category, "name": name, "ph": "X", **thread, **times, "args": arguments}
            )

    def run(self, context: Context, inputs: Any, outputs: Any, **options: Any) -> dict[str, Any]:
        """Context.run, recorded. The runtime only times its kernel calls, so they are laid end to end."""
        context.reset_profile()
        start = position = self.now()
        results = context.run(inputs, outputs, profile=True, **options)
        end = self.now()
        for index, call in enumerate(context.profile()):
            if call.invocations:
                name = f"{call.nodes[0] if call.nodes else call.kernel}_kernel_time"
                details = {"op_name": call.kernel, "nodes": call.nodes, "node_index": str(index)}
                self.add(name, position, position + call.nanoseconds, "Node", provider=CPU, **details)
                position += call.nanoseconds
        self.add("model_run", start, end)
        return results

    def end(self) -> str:
        self._write()
        return self._file.name


def _create_file(prefix: str) -> TextIO:
    moment = datetime.datetime.now()
    while True:
        path = Path(f"{prefix}_{moment:%Y-%m-%d_%H-%M-%S}_{moment.microsecond // 1000:03}.json")
        try:
            return path.open("x")
        except FileExistsError:  # another session's, of the same millisecond
            moment += datetime.timedelta(milliseconds=1)
        except OSError as error:
            raise Fail(f"cannot write the profile {path}: {error.strerror}") from None


def _write(file: TextIO, events: list[dict[str, Any]], owner: int) -> None:
    with file:
        if os.getpid() == owner:  # a forked child leaves its parent's file alone
            file.write("[\n" + ",\n".join(map(json.dumps, events)) + "\n]\n")
