"""`ingot tune`, for moments at a time. tests/compiler/tune/tuner_test.cpp has the search itself.

Nothing here depends on what a search finds, or on how far it gets within a time: a run that must get
somewhere has a long budget, and is interrupted once it is there.
"""

import contextlib
import json
import os
import pty
import re
import resource
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from harness import INGOT, Case, graph, ingot, ingot_json, normal, op, refused, weights
from harness.schemas import check_report
from harness.tuning import Json, best, read_records, write_records

TUNE = "tune model.onnx -o records.jsonl"
Process = subprocess.Popen[str]


def start(flags: str = "--json", **options: Any) -> Process:
    # A job in a shell's background ignores SIGINT, and so would `tune`.
    command = ["env", "--default-signal=INT", str(INGOT), *f"{TUNE} --budget 40 --threads 1 {flags}".split()]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen(command, text=True, **options)


def wait_until(process: Process, is_there: Callable[[], object]) -> None:
    while not is_there():
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)


def lines_so_far() -> list[str]:
    path = Path("records.jsonl")
    return path.read_text().splitlines() if path.exists() else []


def kernel_trials() -> int:
    return sum('"kind":"trial"' in line and '"key":"graph ' not in line for line in lines_so_far())


def interrupt_after_a_trial(process: Process, number: int = signal.SIGINT) -> tuple[str, str]:
    earlier = kernel_trials()
    wait_until(process, lambda: kernel_trials() > earlier)
    process.send_signal(number)
    streams = process.communicate()
    assert process.returncode == -number, streams
    return streams


def report_of(process: Process, number: int = signal.SIGINT) -> Json:
    report: Json = json.loads(interrupt_after_a_trial(process, number)[0])
    check_report(["tune"], report)
    return report


def children_of(process: Process) -> list[int]:
    return [
        int(word) for word in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    ]


@pytest.fixture
def roomy() -> None:
    """A small model with more settings than a test could try."""
    op("MatMul", normal(67, 19), weights(19, 131)).save()


def test_a_search_with_nothing_to_try_ends_with_a_table() -> None:
    op("Identity", normal(0, 5)).save()
    process = ingot(f"{TUNE} --threads 1 --budget 40")
    assert re.search(
        r"timed on 1 thread; x0:\[0, 5\]\n.*before +after.*\n +whole model .* 1\.00x", process.stdout
    )
    assert process.stderr == ""  # no bar on a pipe


def test_an_interrupted_search_reports_and_resumes(roomy: None) -> None:
    first = report_of(start())
    assert (first["resumed"], first["candidates"]) == (0, kernel_trials())
    assert read_records()

    with Path("records.jsonl").open("a") as file:
        file.write('{"version":1,"key":"matm')
    output, errors = interrupt_after_a_trial(start(), signal.SIGTERM)
    assert json.loads(output)["resumed"] == first["candidates"]
    assert "the line is torn" in errors
    assert ingot("compile model.onnx -o model --tuning-records records.jsonl").stderr.count("torn") == 1


def test_the_search_outlives_a_killed_child(roomy: None) -> None:
    process = start()
    wait_until(process, kernel_trials)
    while True:
        try:
            wait_until(process, lambda: children_of(process))
            os.kill(children_of(process)[0], signal.SIGKILL)
            break
        except (IndexError, ProcessLookupError):
            continue  # that one was already done
    assert report_of(process)["dropped"] == 0


def test_a_terminal_gets_a_bar_that_is_erased(roomy: None) -> None:
    ours, theirs = pty.openpty()
    process = start("", stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    drawn = os.read(ours, 4096)
    process.send_signal(signal.SIGINT)
    with contextlib.suppress(OSError):  # the other end is closed
        while chunk := os.read(ours, 4096):
            drawn += chunk
    process.communicate()
    os.close(ours)
    assert re.search(rb"\[[#.]{30}\] \d:\d\d left, 1\.00x so far", drawn)
    assert drawn.endswith(b"\r\x1b[K")


def test_typical_shapes_and_unruly_models() -> None:
    """A free size, random numbers, NaNs, a string, a loop and a name that would move the cursor."""
    case = graph(
        """p = MatMul(x, w)  r = RandomUniformLike(p)  s = Sub(p, r)  y = Sqrt(s)  t = Identity(text)
           z = Loop(rounds, , p) <body = body (int64 i, bool go, float[?, 131] a)
             => (bool on, float[?, 131] b) { on = Identity(go)  b = Tanh(a) }>""",
        {
            "x": normal(3, 5),
            "w": weights(5, 131),
            "text": np.array(["a"], object),
            "rounds": 3,
            "\x1b[2J": normal(1),
        },
    )
    case.freed([3]).save()
    output, errors = interrupt_after_a_trial(start("--typical-shapes x:[2,5] --typical-shapes x:[9,5]"))
    assert re.search(r"x:\[2, 5\].*\\x1b.*; x:\[9, 5\]", output)
    assert "\x1b" not in output
    assert errors == ""


def test_a_gpu_is_tuned_alike(roomy: None, hurried_pocl: None) -> None:
    assert report_of(start("--json --target opencl"))["dropped"] == 0
    assert all(record["target"].startswith("opencl ") for record in read_records())


def test_borrowed_records_are_copied_or_taken_back(roomy: None) -> None:
    """Which of the two depends on the race. Either way the output stands alone."""
    compiled = ingot_json("compile model.onnx -o model")
    [tunable] = (tunable for tunable in compiled["tunables"] if tunable["kernel"] == "matmul")
    knob = next(knob for knob in tunable["knobs"] if len(knob["options"]) > 1)
    settings = {knob["name"]: knob["options"][1]}
    write_records([best(compiled["target_keys"][0], tunable["key"], settings)], "other.jsonl")
    process = start("--json --tuning-records other.jsonl --tuning-records ./records.jsonl")
    wait_until(process, lines_so_far)
    process.send_signal(signal.SIGINT)
    report = json.loads(process.communicate()[0])
    check_report(["tune"], report)
    assert [change["settings"] for change in report["changes"]] in [[settings], []]
    assert read_records()[0]["settings"] in [settings, {}]


def test_a_budget_that_is_too_short_is_reported(roomy: None) -> None:
    process = ingot(f"{TUNE} --budget 0.001 --json")
    assert "nothing was tuned" in process.stderr
    assert json.loads(process.stdout)["before_ms"] == 0
    assert read_records() == []


def test_a_full_disk_is_no_fault_of_a_candidate(roomy: None) -> None:
    process = start()
    wait_until(process, kernel_trials)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2048, 2048))
    errors = process.communicate()[1]
    assert process.returncode == 1
    assert "File too large" in errors
    assert {record["kind"] for record in read_records()} == {"trial"}


def test_an_output_that_holds_no_records_is_left_alone(compiled: Case) -> None:
    for name in ["model.onnx", "model.json", "model.so", "inputs.npz"]:
        content = Path(name).read_bytes()
        refused(f"tune model.onnx -o {name}", f"cannot write {name}: ")
        assert Path(name).read_bytes() == content
    refused("tune model.onnx -o .", "cannot write .: it exists and is not a regular file")
    ingot("tune model.onnx -o /dev/null --budget 0.001")


@pytest.mark.parametrize(
    ("flags", "cause", "status"),
    [
        ("--budget 0", "--budget", 2),
        ("--budget nan", "--budget", 2),
        ("--checked", "--checked build cannot be tuned", 2),
        ("--typical-shapes x", "shapes", 2),
        ("--target 'llvm -mcpu=x86-64-v2,x86-64-v3'", "fleet", 1),
        ("--tuning-records missing.jsonl", "cannot read missing.jsonl", 1),
    ],
)
def test_a_mistake_leaves_no_file(roomy: None, flags: str, cause: str, status: int) -> None:
    refused(f"{TUNE} {flags}", cause, status=status)
    assert not Path("records.jsonl").exists()
