"""What every subcommand shares: help, usage errors, and which stream gets what."""

import re

import pytest

from harness import ingot, ingot_json, refused

COMMANDS = {
    "compile": "compile model.onnx -o model",
    "run": "run model.json -i inputs.npz",
    "bench": "bench model.json --inputs inputs.npz --repeat 3",
    "inspect": "inspect model.json",
}


def test_help_lists_the_subcommands():
    text = ingot("--help").stdout
    assert [name for name in COMMANDS if name not in text] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(name):
    assert re.search(rf"(?is)example.*ingot {name} ", ingot(f"{name} --help").stdout)


@pytest.mark.parametrize("name", COMMANDS)
def test_logs_stay_out_of_the_results(compiled, name):
    assert isinstance(ingot_json(f"{COMMANDS[name]} -v"), dict)
    assert ingot(f"{COMMANDS[name]} -q").stderr == ""


@pytest.mark.parametrize("name", COMMANDS)
def test_no_colour_or_progress_bar_in_a_pipe(compiled, name):
    process = ingot(f"{COMMANDS[name]} -v")
    assert "\x1b" not in process.stdout + process.stderr


@pytest.mark.parametrize(
    "line",
    [
        "",
        "melt model.onnx",
        "compile",
        "compile model.onnx -o model --no-such-flag",
        "compile model.onnx -o model -O 4",
        "compile model.onnx -o model --dump-code pascal",
        "compile model.onnx -o model --dim batch",
        "compile model.onnx -o model --input-shapes x:[1,",
        "compile model.onnx -o model --disabled-pass no-such-pass",
        "compile model.onnx -o model --print-ir-after no-such-pass",
        "run",
        "run model.json --fill-mode plaid",
        "run model.json --threads many",
        "run model.json --threads -1",
        "bench model.json --repeat 0",
        "inspect",
    ],
)
def test_wrong_usage_exits_with_2(compiled, line):
    refused(line, status=2)


@pytest.mark.parametrize(
    "line", ["compile absent.onnx -o m", "run absent", "bench absent", "inspect absent.onnx"]
)
def test_a_missing_file_exits_with_1(line):
    refused(line, "absent")
