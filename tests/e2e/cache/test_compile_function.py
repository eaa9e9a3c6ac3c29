"""ingot.compile: its options, its report and its errors."""

import dataclasses
import inspect
import json
import os
import pickle
import re
import signal
from pathlib import Path

import numpy as np
import onnx
import pytest

import harness
import ingot
from harness import graph, normal, save_npz
from harness.cache import adder, amount, save_adder, start_python, unranked
from harness.schemas import closed_validator, read_schema
from ingot import compiler as api
from ingot.compiler._options import CHECKS, CONFIG_OPTIONS


def test_the_keywords_are_the_commands_flags():
    flags = re.findall(r"(?m)^  (?:-\w,)?--([\w-]+)", harness.ingot("compile --help").stdout)
    keywords = {flag.replace("-", "_") for flag in flags} - {"help", "output", "json"}
    parameters = inspect.signature(ingot.compile).parameters
    assert set(parameters) - {"model", "prefix"} == set(CHECKS) == keywords
    keys = {key.replace("-", "_") for key in read_schema("config")["properties"]} - {"$schema", "version"}
    assert keys == CONFIG_OPTIONS
    for name, annotation in api.LoadOptions.__annotations__.items():
        # The cache is keyed by files, so `load` takes no samples as arrays.
        assert parameters[name].annotation == annotation or name == "calibration"


def test_the_report_is_the_commands(small):
    report = ingot.compile("model.onnx", Path("model"), dump_code="graph", explain="shift", depfile="model.d")
    closed_validator("compile").validate(dataclasses.asdict(report))
    assert set(dataclasses.asdict(report)) == set(read_schema("compile")["properties"])
    assert report.files == ["model.so", "model.json", "model.graph", "model.d"]
    assert report.files_read == ["model.onnx"]
    assert [explanation["node"] for explanation in report.explanations] == ["shift"]


def test_the_pair_is_the_commands(cache):
    case = graph("s = Add(x, b)  y = Relu(s)", x=normal(3, 5), b=normal(5)).freed([3])
    case.save()
    save_npz("b.npz", {"b": case.inputs["b"]})
    Path("options.json").write_text('{"opt-level": 1, "checked": true}')
    ingot.compile(
        "model.onnx",
        "ours",
        config="options.json",
        checked=False,
        target="llvm",
        bind=Path("b.npz"),
        only_output=["s", "y"],
        disabled_pass=("fuse",),
        dim={"n3": np.int64(2)},
        input_shapes={"x": (None, 5)},
    )
    harness.ingot(
        "compile model.onnx -o theirs --target llvm -O1 --bind b.npz --only-output s --only-output y "
        "--disabled-pass fuse --dim n3=2 --input-shapes x:[?,5]"
    )
    assert Path("ours.json").read_text() == Path("theirs.json").read_text()
    assert not cache.exists()


def test_a_standalone_model_is_the_commands(small, cache):
    report = ingot.compile("model.onnx", "ours/net", emit="static", optimize="size", target="llvm")
    assert report.files == ["ours/net.a", "ours/net.h"]
    harness.ingot("compile model.onnx -o net --emit static --optimize size --target llvm")
    assert Path("ours/net.a").read_bytes() == Path("net.a").read_bytes()
    assert ingot.compile("model.onnx", "net", target="llvm -mtriple=wasm32").files == ["net.wasm", "net.mjs"]
    assert not cache.exists()


def test_load_always_makes_a_pair(cache):
    Path("options.json").write_text('{"emit": "static", "optimize": "size"}')
    for options in [{"config": "options.json"}, {"optimize": "size"}, {}]:
        assert amount(ingot.load(adder(3), **options)) == 3
    assert len(list(cache.glob("**/model.so"))) == 2
    with pytest.raises(api.CompileUsageError, match="unknown option 'emit'"):
        ingot.load(adder(3), emit="static")
    with pytest.raises(api.ModelRefusedError, match="no runtime for wasm32"):
        ingot.load(adder(3), target="llvm -mtriple=wasm32")


@pytest.mark.parametrize("form", [lambda model: model, onnx.ModelProto.SerializeToString])
def test_a_model_in_memory(form):
    assert ingot.compile(form(adder(3)), "model").files_read == []
    assert amount(ingot.Model("model")) == 3
    assert list(Path("tmp").iterdir()) == []


@pytest.mark.parametrize("name", ["-o", "--", "run", "a b=[c]", os.fsdecode(b"caf\xe9")], ids=ascii)
def test_any_path(name):
    save_adder(3, name)
    report = ingot.compile(name, f"{name}2")
    assert (report.files_read, report.files) == ([name], [f"{name}2.so", f"{name}2.json"])
    assert amount(ingot.Model(f"{name}2")) == amount(ingot.load(name)) == 3


@pytest.mark.parametrize(
    "name", ["--help", "a,b=1", " x:[1] ", "[a,b]", "{}", "%%", "\n\t", "é\udcff"], ids=ascii
)
def test_any_name(name):
    encoded = name.encode(errors="surrogateescape")
    shown = encoded.decode(errors="replace")
    mark = "Q" * len(encoded)
    nodes = [onnx.helper.make_node("Neg", [mark], ["y"]), onnx.helper.make_node("Abs", ["y"], ["z"])]
    model = graph(nodes, {mark: normal(3, 5)}).freed().model
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = mark
    content = model.SerializeToString().replace(mark.encode(), encoded)
    Path("options.json").write_text('{"opt-level": 0}')
    options = {
        "dim": {name: 2},
        "input_shapes": {name: ["?", 7]},
        "only_output": name,
        "config": "options.json",
    }

    assert ingot.compile(content, "model", **options).files_read == ["options.json"]
    for loaded in (ingot.Model("model"), ingot.load(content, **options)):
        assert [(port.name, port.shape) for port in loaded.outputs.values()] == [(shown, (2, 7))]


def test_logs_go_to_standard_error(small, capsys):
    ingot.compile("model.onnx", "model")
    assert capsys.readouterr() == ("", "")
    ingot.compile("model.onnx", "model", verbose=True, print_ir_after="import", print_pass_times=True)
    output, log = capsys.readouterr()
    assert re.search(r"import +[\d.]+ ms", output)
    assert "info: compiling model.onnx" in log
    assert "// after import" in log


@pytest.mark.parametrize("call", [lambda model: ingot.compile(model, "model"), ingot.load])
def test_a_refusal_has_our_message_and_hint(call):
    Path("page.onnx").write_text("<html>")
    with pytest.raises(api.ModelRefusedError) as caught:
        call("page.onnx")
    error = pickle.loads(pickle.dumps(caught.value))
    assert f"error: {error}\n" == harness.refused("compile page.onnx -o model")
    assert error.hint.startswith("the download saved a web page")
    assert not error.needs_input_shapes
    with pytest.raises(api.ModelRefusedError, match="cannot compile <bytes>: the file is empty"):
        call(b"")
    with pytest.raises(api.ModelRefusedError, match=r"absent\.onnx"):
        call("absent.onnx")


@pytest.mark.parametrize("call", [lambda model, **more: ingot.compile(model, "model", **more), ingot.load])
def test_which_refusals_need_input_shapes(call):
    def needs(model, **options):
        with pytest.raises(api.ModelRefusedError) as caught:
            call(model, **options)
        return pickle.loads(pickle.dumps(caught.value)).needs_input_shapes

    assert needs(unranked())
    assert not needs(unranked(), target="tpu")
    assert not needs(unranked("y = Unheard(x)"))
    assert not needs(adder(1), input_shapes={"x": [1, 1]})
    call(unranked(), input_shapes={"x": [None, 2]})


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"opt_level": 4}, "opt-level"),
        ({"weights": "int3"}, "weights"),
        ({"dim": {"n": -2}}, "dim: expected an integer"),
        ({"dim": "n=1"}, "dim: expected a dict"),
        ({"input_shapes": {"x": 1}}, "input_shapes"),
        ({"only_output": [""]}, "not empty"),
        ({"target": "llvm\0"}, "NUL"),
        ({"checked": "no"}, "True or False"),
        ({"depfile": "model.d"}, "not a file"),
    ],
)
def test_wrong_usage(options, pattern):
    with pytest.raises(api.CompileUsageError, match=pattern):
        ingot.compile(adder(1), "model", **options)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("{", "line 1"),
        ("[]", "an object"),
        ('{"version": 2}', "version 1"),
        ('{"opt_level": 1}', "opt-level"),
        ('{"checked": 1}', "checked"),
        ('{"target": null}', "target is null"),
        ('{"checked": true, "checked": false}', "each key once"),
    ],
)
def test_load_refuses_a_wrong_config_file(text, pattern):
    Path("options.json").write_text(text)
    with pytest.raises(api.ModelRefusedError, match=f"options.json.*{pattern}"):
        ingot.load(adder(1), config="options.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_load_reads_a_config_file_as_windows_saves_it(encoding):
    Path("options.json").write_text(json.dumps({"input-shapes": {"x": [3]}}), encoding)
    assert ingot.load(unranked(), config="options.json").inputs["x"].shape == (3,)


@pytest.mark.parametrize(
    ("script", "kind", "pattern"),
    [
        (
            "printf 'error: odd\\nhint: report it\\n' >&2; exit 70",
            api.CompilerBugError,
            "^odd\nhint: report it$",
        ),
        ("ulimit -c 0; kill -SEGV $$", api.CompilerBugError, "crashed: Segmentation fault"),
        ("echo no library >&2; exit 127", api.CompilerBugError, "status 127\nno library"),
        ("kill -KILL $$", api.CompilerKilledError, "signal 9.*\nhint: .* out of memory"),
    ],
)
def test_a_compiler_that_fails(compiler, script, kind, pattern):
    compiler.before_compiling(script)
    with pytest.raises(kind, match=pattern):
        ingot.compile(adder(1), "model")


def test_a_missing_compiler(monkeypatch):
    monkeypatch.setenv("INGOT_COMPILER", "absent")
    with pytest.raises(ingot.CompileError, match="cannot find the compiler"):
        ingot.compile(adder(1), "model")


@pytest.mark.parametrize("call", ["compile(model, 'out/model')", "load(model)"])
def test_an_interrupt_ends_the_compiler_and_leaves_nothing(cache, compiler, call):
    save_adder(1)
    Path("out").mkdir()
    hanging = compiler.hang()
    process = start_python(
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"model = open('model.onnx', 'rb').read(); ingot.{call}"
    )
    child = hanging()
    if call.startswith("compile"):
        Path("out/.ingot-temporary-0").touch()  # as the program has while it writes
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate()[1]
    assert not Path(f"/proc/{child}").exists()
    assert [*Path("out").iterdir(), *Path("tmp").iterdir(), *cache.glob("tmp/*")] == []
