"""Runs a script and times its sessions: `python stopwatch.py TIMES.json SCRIPT.py ARGS...`.

It times whatever `import onnxruntime` gives, so that both engines pay the same for being watched.
"""

import json
import os
import runpy
import sys
import time
from pathlib import Path
from typing import Any

import onnxruntime

records: list[dict[str, Any]] = []


def time_opening() -> None:
    untimed = onnxruntime.InferenceSession.__init__

    def timed(session: Any, path_or_bytes: str | os.PathLike[str], *args: Any, **options: Any) -> None:
        start = time.perf_counter()
        untimed(session, path_or_bytes, *args, **options)
        elapsed = time.perf_counter() - start
        session.record = {"model": Path(path_or_bytes).name, "open_s": elapsed, "run_s": 0.0, "calls": 0}
        records.append(session.record)

    onnxruntime.InferenceSession.__init__ = timed


def time_calls(method: str) -> None:
    untimed = getattr(onnxruntime.InferenceSession, method)

    def timed(session: Any, *args: Any, **options: Any) -> Any:
        start = time.perf_counter()
        outputs = untimed(session, *args, **options)
        elapsed = time.perf_counter() - start
        session.record["run_s"] += elapsed
        session.record["calls"] += 1
        return outputs

    setattr(onnxruntime.InferenceSession, method, timed)


if __name__ == "__main__":
    times, sys.argv = Path(sys.argv[1]), sys.argv[2:]
    time_opening()
    time_calls("run")
    time_calls("run_with_iobinding")
    runpy.run_path(sys.argv[0], run_name="__main__")
    times.write_text(json.dumps(records))
