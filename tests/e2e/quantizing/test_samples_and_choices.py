"""The files that calibration reads and writes, and its flags."""

import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ingot as package
from harness import (
    INGOT,
    assert_close,
    execute,
    graph,
    ingot,
    ingot_json,
    load_npz,
    normal,
    refused,
    save_npz,
)
from harness.calibration import PLAIN_CPU, Subject, convnet, encoder, matrix, quantize
from harness.schemas import closed_validator
from kept import quantized

COMPILE = "compile model.onnx -o model --quantize int8"


@pytest.fixture
def layer():
    case = graph("y = MatMul(x, w)", x=normal(8, 64), w=matrix(64, 64))
    return Subject(case, lambda: {"x": normal(8, 64)}).save(4)


def pair_bytes(prefix="model"):
    return Path(f"{prefix}.so").read_bytes(), Path(f"{prefix}.json").read_bytes()


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        ({"x": np.float32([[np.nan] * 64] * 8)}, '"x" holds a NaN'),
        ({"x": np.zeros((8, 63), np.float32)}, r"expected shape \[8, 64\]"),
        ({"x": np.zeros((8, 64), np.int64)}, "int64"),
        ({"image": np.zeros((8, 64), np.float32)}, "image"),
    ],
)
def test_a_bad_sample_is_named(layer, sample, cause):
    save_npz("samples/bad.npz", sample)
    refused(f"{COMPILE} --calibration samples", "samples/bad.npz", cause)
    assert not Path("model.so").exists()


def test_too_few_samples(layer):
    refused(f"{COMPILE} --calibration samples/0.npz", "samples/0.npz has 1 sample,", "at least 4")
    shutil.copy("samples/0.npz", "samples/3.npz")
    refused(f"{COMPILE} --calibration samples", "samples has 3 different samples")
    Path("empty").mkdir()
    refused(f"{COMPILE} --calibration empty", "folder empty has no samples")
    refused(f"{COMPILE} --calibration missing", "missing: No such file")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--calibration samples", "nothing to calibrate"),
        ("--quantize int8 --max-error 0.1", "without samples"),
        ("--quantize int8 --calibration samples --max-error nan", "a number from 0 up"),
        ("--quantize int8 --weights int4", "rounds the weights itself"),
        ("--quantize int8 --calibration samples --choices c.json", "takes the place"),
        ("--weights int4 --save-choices c.json", "no choices to save"),
    ],
)
def test_flags_that_make_no_sense(small, flags, cause):
    refused(f"compile model.onnx -o model {flags}", cause, status=2)


def test_the_names_and_formats_of_samples_do_not_matter(layer):
    quantize("--quantize int8 --calibration samples")
    first = pair_bytes()
    Path("other").mkdir()
    for number in range(3):
        np.save(f"other/{9 - number}.npy", np.float64(np.load(f"samples/{number}.npz")["x"]))
    for clutter in (".DS_Store", "._9.npy", "README.md"):
        Path("other", clutter).write_text("not a sample")
    ingot(f"{COMPILE} --calibration samples/3.npz --calibration other --depfile deps", "--target", PLAIN_CPU)
    assert pair_bytes() == first
    assert "other/8.npy" in Path("deps").read_text()


def test_memory_does_not_grow_with_the_samples():
    case = graph("y = MatMul(x, w)", x=normal(2048, 64), w=matrix(64, 64))
    subject = Subject(case, lambda: {"x": normal(2048, 64)})

    def peak_kib(count):
        subject.save(count, f"samples{count}")
        command = [INGOT, *f"{COMPILE} -q --max-error 1 --calibration samples{count}".split()]
        return int(execute("/usr/bin/time", "--format=%M", *command, f"--target={PLAIN_CPU}").stderr)

    assert peak_kib(100) - peak_kib(4) < 10 * 1024  # the samples alone take 50 MiB


def test_progress_is_drawn_on_a_terminal(layer):
    ours, theirs = pty.openpty()
    command = [INGOT, *COMPILE.split(), "--calibration=samples"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, env={"TERM": "xterm"}, check=True)
    assert b"] running the samples" in os.read(ours, 1 << 16)
    for end in (ours, theirs):
        os.close(end)


@pytest.mark.parametrize(
    ("subject", "flags"),
    [
        (convnet, "--quantize int8 --calibration samples --max-error 0.1"),
        (encoder, "--weights int4 --calibration samples --max-error 0.1"),
        (encoder, "--quantize int8"),
    ],
)
def test_saved_choices_give_the_same_bytes(subject, flags):
    subject().save(4)
    report = quantize(f"{flags} --save-choices choices.json")[0]
    first = pair_bytes()
    closed_validator("choices").validate(json.loads(Path("choices.json").read_text()))
    shutil.rmtree("samples")
    assert quantize("--choices choices.json")[0] == report | {"ran_target": False}
    assert pair_bytes() == first


def test_choices_are_only_used_for_what_was_measured(layer):
    Path("config.json").write_text(
        json.dumps(
            {"quantize": "int8", "calibration": ["samples"], "max-error": 0.5, "save-choices": "c.json"}
        )
    )
    quantize("--config config.json")
    first, saved = pair_bytes(), json.loads(Path("c.json").read_text())
    Path("c.json").write_text("\ufeff" + json.dumps(saved, indent="\t"), newline="\r\n")
    quantize("--config config.json --choices c.json")
    assert pair_bytes() == first

    reuse = "compile model.onnx -o model --choices c.json"
    refused(f"{reuse} --max-error 0.0001", "c.json: its error may reach")
    refused(f"{reuse} --weights int4", "holds choices for int8")
    refused(f"{reuse} --only-output y", "this command has --only-output y")
    refused(f"{COMPILE} --save-choices config.json", "config.json", "--force")
    for text, cause in [
        (json.dumps(saved)[:-50], "not a whole file"),
        (json.dumps(saved | {"version": 2}), "format version is 2"),
        (json.dumps(saved | {"other_weights": "f16"}), "has been changed"),
        ("[]", "not a file that --save-choices wrote"),
    ]:
        Path("bad.json").write_text(text)
        refused("compile model.onnx -o model --choices bad.json", "cannot use bad.json", cause)
    graph("y = MatMul(x, w)", x=normal(8, 64), w=matrix(64, 64)).save()
    refused(reuse, "saved for another model")
    assert pair_bytes() == first


@pytest.mark.parametrize("archive", quantized.ARCHIVES, ids=lambda path: path.stem)
def test_kept_choices_still_apply(archive):
    shutil.unpack_archive(archive)
    for name in quantized.METHODS:
        outputs = quantize(f"--choices {name}")[1].run(load_npz("inputs.npz"))
        assert_close(outputs, load_npz(f"{name}.npz"))


def test_a_quantized_build_can_be_tuned(layer):
    quantize("--quantize int8 --save-choices c.json", "llvm")
    ingot("tune model.onnx --choices c.json --budget 0.001 -o records.jsonl")
    assert ingot_json("compile model.onnx -o m --choices c.json --tuning-records records.jsonl")["tunables"]


def test_python_takes_arrays_or_files(layer, monkeypatch):
    monkeypatch.setenv("INGOT_COMPILER", str(INGOT))
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    options = {"quantize": "int8", "max_error": 0.1, "target": PLAIN_CPU}
    arrays = (dict(np.load(f"samples/{number}.npz")) for number in range(4))
    report = package.compile("model.onnx", "model", calibration=arrays, save_choices="c.json", **options)
    assert (report.files_read, report.quantization["seen_samples"]) == (["model.onnx"], 2)

    x = layer.draw()
    wanted = package.Context(package.Model("model")).run(x)["y"]
    for source in ({"calibration": "samples"}, {"choices": "c.json"}):
        assert np.array_equal(
            package.Context(package.load("model.onnx", **source, **options)).run(x)["y"], wanted
        )

    spoiled = [layer.draw() for _ in range(4)] + [{"x": np.full((8, 64), np.nan)}]
    with pytest.raises(package.ModelRefusedError, match=r"the sample calibration\[4\].npz: .*NaN"):
        package.compile("model.onnx", "model", calibration=spoiled, **options)
