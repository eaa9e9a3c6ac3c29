"""bench --baseline, and the sample script for CI. No time is below -100% or above 1e12% of another."""

import json
import os
from pathlib import Path

import pytest

from harness import INGOT, ROOT, execute, graph, ingot, normal, reference, refused, save_npz


def check_model(status, *flags, baseline="model.json", max_slowdown="1e12"):
    script = ROOT / "samples" / "check_model.sh"
    variables = {"INGOT": str(INGOT), "MAX_SLOWDOWN": max_slowdown, "REPEAT": "3", "OUT_DIR": "my out"}
    files = ["model.onnx", "inputs.npz", "expected.npz", baseline]
    return execute(script, *files, *flags, status=status, env=os.environ | variables)


def report_of(step):
    return json.loads(Path(f"my out/{step}.report.json").read_text())


def test_the_sample_script_tells_its_failures_apart(compiled):
    expected = reference(compiled)
    save_npz("expected.npz", expected)
    check_model(0, "-O0")
    assert report_of("compile")["kernel_calls"] > 1
    assert report_of("verify")["match"]
    assert not report_of("bench")["too_slow"]

    assert "--max-slowdown allows -100%" in check_model(4, max_slowdown="-100").stderr
    assert report_of("bench")["too_slow"]
    assert "overwrite the baseline" in check_model(2, baseline="my out/model.json").stderr

    save_npz("expected.npz", {"y": expected["y"] + 1})
    check_model(3)
    assert not Path("my out/bench.report.json").exists()


def test_both_pairs_make_the_calls_asked_for(compiled):
    line = "bench model --baseline model --repeat 23 --max-slowdown -100 --json"
    report = json.loads(ingot(line, status=4).stdout)
    assert report["repeat"] == report["baseline"]["repeat"] == 23
    assert "slowdown: " in ingot("bench model --baseline model --repeat 1").stdout


@pytest.mark.usefixtures("compiled")
def test_refusals():
    refused("bench model --max-slowdown 5", "--baseline", status=2)
    refused("bench model --baseline model --max-slowdown nan", "percentage", status=2)
    refused("bench model --baseline model --max-slowdown ''", "--max-slowdown", status=2)
    refused("bench model --baseline absent", "absent")
    refused("bench model --baseline '' --max-slowdown 5")

    graph("y = Relu(x)  z = Neg(x)", x=normal(4, 5)).save("other.onnx", "other.npz")
    ingot("compile other.onnx -o other")
    refused("bench model --baseline other", r'"x" is \[3, 5\], but \[4, 5\] in the baseline')
    save_npz("expected.npz", {"y": normal(4, 5)})
    refused("verify other --expected expected.npz --all-outputs", '"z" has no expected array')
