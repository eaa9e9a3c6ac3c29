"""`ingot run`, `ingot bench` and `ingot inspect`."""

import re

import numpy as np
import pytest

from harness import (
    assert_close,
    compile_case,
    graph,
    ingot,
    ingot_json,
    load_npz,
    normal,
    op,
    reference,
    refused,
)


@pytest.mark.parametrize("path", ["model.json", "model.so", "model"])
def test_any_name_of_the_pair_will_do(compiled, path):
    ingot(f"run {path} --inputs inputs.npz --outputs outputs.npz --device cpu --threads 2")
    assert_close(load_npz("outputs.npz"), reference(compiled))


def filled(flags):
    compile_case(op("Neg", normal(5, 37)))
    ingot(f"run model.json -o outputs.npz {flags}")
    return -load_npz("outputs.npz")["y0"]


@pytest.mark.parametrize(("mode", "value"), [("zeros", 0), ("ones", 1)])
def test_fill_with_a_constant(mode, value):
    assert np.all(filled(f"--fill-mode {mode}") == value)


@pytest.mark.parametrize("flags", ["--fill-mode random", ""])
def test_fill_at_random(flags):
    x = filled(flags)
    assert np.isfinite(x).all()
    assert len(np.unique(x)) > x.size / 2


def test_print_top():
    x = np.zeros((1, 1000), np.float32)
    x[0, [417, 923, 608, 755]] = [9, 8, 7, 6]
    case = op("Relu", x)
    case.save()
    compile_case(case)
    text = ingot("run model.json -i inputs.npz --print-top 3").stdout
    assert re.findall(r"\b(417|923|608|755)\b", text) == ["417", "923", "608"]


def test_print_time(compiled):
    assert re.search(r"\d ?[mµun]?s\b", ingot("run model.json --print-time").stdout)


def test_profile_names_the_onnx_nodes(compiled):
    text = ingot("run model.json --profile").stdout
    assert "GFLOP/s" in text
    assert "product" in text


@pytest.mark.parametrize("device", ["cuda", "cl:0"])
def test_a_cpu_pair_refuses_another_device(compiled, device):
    refused(f"run model.json --device {device}", "cpu")


def test_an_output_file_that_cannot_be_written(compiled):
    message = ingot("run model.json -o model.onnx/outputs.npz", status=1).stderr
    assert "model.onnx/outputs.npz: Not a directory" in message


def test_bench_reports_its_times(compiled):
    times = ingot_json("bench model.json --inputs inputs.npz --threads 1 --repeat 20")
    assert 0 < times["min_ms"] <= times["median_ms"] <= times["p99_ms"]
    assert times["load_ms"] > 0
    assert "median" in ingot("bench model.json --repeat 3").stdout


def test_inspect_a_pair(compiled):
    summary = ingot_json("inspect model.json")
    assert [value["name"] for value in summary["inputs"]] == ["x"]
    assert [value["name"] for value in summary["outputs"]] == ["y"]
    assert summary["kernel_calls"] == 1
    assert summary["arena_bytes"] >= 0


def test_inspect_a_model_shows_what_is_unsupported():
    graph("rectified = Relu(picture)  warped = com.acme.Warp(rectified)", picture=normal(3, 5)).save()
    text = ingot("inspect model.onnx").stdout
    assert [word for word in ["picture", "warped", "Relu", "com.acme.Warp"] if word not in text] == []
    assert re.search("(?i)unsupported|not supported", text)
