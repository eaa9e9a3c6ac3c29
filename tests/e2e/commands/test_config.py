"""--config: compile options in a JSON file."""

import json
import re
from pathlib import Path

import pytest

from harness import graph, ingot, ingot_json, normal, refused, save_npz
from harness.schemas import read_schema, validator

# They say where results go and what is printed, not what is compiled.
NOT_IN_A_FILE = {"help", "json", "verbose", "quiet", "config", "output", "depfile"}
NOT_IN_A_FILE |= {"explain", "print-ir-after", "print-pass-times"}


def write_config(options, path="options.json"):
    validator("config").validate(options)
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(options))


def pair_bytes(flags):
    ingot(f"compile model.onnx -o model {flags}")
    return Path("model.so").read_bytes(), Path("model.json").read_bytes()


@pytest.fixture
def free():
    graph("s = Add(x, b)  y = Relu(s)", x=normal(3, 5), b=normal(5)).freed().save()


def test_the_schema_the_reader_and_the_flags_agree():
    keys = set(read_schema("config")["properties"]) - {"$schema", "version"}
    flags = re.findall(r"(?m)^  (?:-\w,)?--([\w-]+)", ingot("compile --help").stdout)
    assert set(flags) - NOT_IN_A_FILE == keys

    Path("options.json").write_text('{"opt_level": 1}')
    message = refused("compile m.onnx -o m --config options.json", 'options.json: unknown key "opt_level"')
    assert set(message.split("the keys are version, ")[1].strip().split(", ")) == keys


def test_a_file_does_what_its_flags_do(free):
    save_npz("bound.npz", {"b": normal(5)})
    options = {"version": 1, "target": "llvm -mcpu=x86-64-v2", "opt-level": 1, "checked": True, "cache": []}
    options |= {"weights": "f16", "bind": "../bound.npz", "dump-code": ["graph", "loop"]}
    options |= {"input-shapes": {"x": [2, "?"], "b": [-1]}, "dim": {"n5": 5}}
    write_config(options, "folder/options.json")
    from_file = pair_bytes("--config folder/options.json")
    assert Path("model.graph").exists()
    assert Path("model.loop").exists()
    flags = "--target 'llvm -mcpu=x86-64-v2' -O1 --checked --weights f16 --bind bound.npz"
    assert from_file == pair_bytes(f"{flags} --input-shapes 'x:[2,?] b:[?]' --dim n5=5")


def test_the_command_line_wins_and_dimensions_merge_by_name(free):
    write_config({"opt-level": 0, "checked": True, "dim": {"n3": 4, "n5": 6}, "dump-code": ["graph"]})
    overridden = pair_bytes("-O3 --config options.json --checked=false --dim n3=2 --dump-code loop")
    assert not Path("model.graph").exists()
    assert overridden == pair_bytes("--dim n3=2,n5=6")


def test_verify_takes_the_same_file(small):
    write_config({"weights": "int8", "dump-code": ["graph"]})
    assert "int8 weights" in ingot_json("verify model.onnx --config options.json")["rounding_cost"]["cause"]


def test_paths_start_at_the_file(small):
    write_config({"kernels": ["absent.ingot"]}, "folder/options.json")
    refused("compile model.onnx -o model --config folder/options.json", " folder/absent.ingot")
    write_config({"link": [str(Path("absent.a").resolve())]}, "folder/options.json")
    refused("compile model.onnx -o model --config folder/options.json", f" {Path.cwd()}/absent.a")


def test_what_the_schema_refuses_is_refused_with_its_cause():
    causes = {
        "[]": "expected an object, given an array",
        '{"version": 2, "added-later": 1}': "expected format version 1, given 2",
        '{"checked": "yes"}': '"checked": expected true or false, given "yes"',
        '{"opt-level": 1.5}': '"opt-level": expected an integer',
        '{"opt-level": 4}': "--opt-level: .*4 not in range",
        '{"weights": "int3"}': "--weights: int3 not in",
        '{"target": null}': '"target": expected a string, given null',
        '{"kernels": "a.ingot"}': '"kernels": expected an array of strings',
        '{"link": [""]}': '"link": expected a string that is not empty',
        '{"dim": {"n": -1}}': '"dim": expected a size, given -1',
        '{"dim": ["n=1"]}': '"dim": expected an object',
        '{"input-shapes": {"x": [1, -2]}}': '"input-shapes": expected a size, -1 or',
    }
    assert [text for text in causes if validator("config").is_valid(json.loads(text))] == []
    causes |= {
        '{"checked": true,}': "it is not JSON: .*line 1, column 18",
        '{"dim": {"n": 1, "n": 2}}': '"n" is given twice',
        '{"disabled-pass": ["melt"]}': "--disabled-pass: melt not in",
    }
    for text, cause in causes.items():
        Path("options.json").write_text(text)
        refused("compile model.onnx -o model --config options.json", f"options.json: {cause}")
    refused("compile model.onnx -o model --config absent.json", "absent.json")
