"""Every step is a process of its own, so that a crash or a hang costs one case and never the report."""

import json
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

HANG_S = 120


class StepError(Exception):
    """A process failed or hung."""


class OutOfTimeError(Exception):
    """The deadline came first."""


def python(module: str, *arguments: object) -> list[object]:
    return [sys.executable, "-m", f"{__package__}.{module}", *arguments]


def seconds_until(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise OutOfTimeError
    return left


def failure(status: int, log: str) -> StepError:
    ending = f"signal {-status}" if status < 0 else f"exit status {status}"
    return StepError("\n".join([*log.strip().splitlines()[-12:], f"({ending})"]))


def run(command: Sequence[object], deadline: float) -> str:
    words = [str(word) for word in command]
    try:
        process = subprocess.run(
            words, capture_output=True, text=True, errors="replace", timeout=seconds_until(deadline)
        )
    except subprocess.TimeoutExpired:
        raise OutOfTimeError from None
    except OSError as error:
        raise StepError(str(error)) from None
    if process.returncode != 0:
        raise failure(process.returncode, process.stdout + process.stderr)
    return process.stdout


class Worker:
    """Answers each line of JSON with another. Starting PyTorch is slow, so it lasts until something fails."""

    def __init__(self, command: Sequence[object], hang_s: float) -> None:
        self.command = [str(word) for word in command]
        self.hang_s = hang_s
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, request: Any, deadline: float) -> Any:
        patience = min(self.hang_s, seconds_until(deadline))
        process = self.process or self.start()
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):  # its death is reported below
            process.stdin.write(json.dumps(request).encode() + b"\n")
        if not select.select([process.stdout], [], [], patience)[0]:
            self.close()
            raise StepError(f"no answer in {patience:g} s") if patience == self.hang_s else OutOfTimeError()
        if answer := process.stdout.readline():
            return json.loads(answer)
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=5)
        self.log.seek(0)
        log = self.log.read().decode(errors="replace")
        self.close()
        raise failure(process.returncode, log)

    def start(self) -> subprocess.Popen[bytes]:
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the process)
        self.process = subprocess.Popen(
            self.command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log
        )
        return self.process

    def close(self) -> None:
        if self.process:
            with self.process, self.log:
                self.process.kill()
            self.process = None


def serve(answer: Callable[..., Any]) -> None:
    """The other end of a Worker. Each request holds the function's arguments by name."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints goes to the log
    for line in sys.stdin:
        print(json.dumps(answer(**json.loads(line))), file=answers, flush=True)
