"""Weights in files beside the model, and where those files may lie."""

import copy
from pathlib import Path

import onnx
import pytest
from onnx.external_data_helper import set_external_data

from harness import Pair, assert_close, ingot, reference, refused

LEAD = 3  # leaves the data unaligned


def save_split(case, model_path, data_path, location, **overrides):
    """Puts the weights in `data_path`, and has the model look for them at `location`."""
    model = copy.deepcopy(case.model)
    data = bytes(LEAD)
    for tensor in model.graph.initializer:
        place = {"offset": len(data), "length": len(tensor.raw_data)} | overrides
        set_external_data(tensor, location, **place)
        data += tensor.raw_data
        tensor.ClearField("raw_data")
    for path, content in [(Path(model_path), model.SerializeToString()), (Path(data_path), data)]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def assert_compiles(case, path):
    ingot(f"compile {path} -o model")
    assert_close(Pair("model").run(case.inputs), reference(case))


@pytest.mark.parametrize("one_file", [True, False])
def test_as_onnx_saves_it(small, one_file):
    Path("net").mkdir()
    options = {"save_as_external_data": True, "all_tensors_to_one_file": one_file, "size_threshold": 0}
    onnx.save(copy.deepcopy(small.model), "net/model.onnx", **options)
    assert_compiles(small, "net/model.onnx")


def test_in_a_subfolder(small):
    save_split(small, "net/model.onnx", "net/data/weights..bin", "data/weights..bin")
    assert_compiles(small, "net/model.onnx")


def test_a_link_within_the_folder(small):
    save_split(small, "net/model.onnx", "net/real.bin", "weights.bin")
    Path("net/weights.bin").symlink_to("real.bin")
    assert_compiles(small, "net/model.onnx")


def test_a_hugging_face_cache(small):
    save_split(small, ".cache/blobs/1a2b", ".cache/blobs/3c4d", "model.onnx_data")
    snapshot = Path(".cache/snapshots/main/onnx")
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/1a2b")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/3c4d")
    assert_compiles(small, snapshot / "model.onnx")


def test_a_git_annex_repository(small):
    save_split(small, ".git/annex/objects/a/1", ".git/annex/objects/b/2", "./weights.bin")
    Path("model.onnx").unlink()
    Path("model.onnx").symlink_to(".git/annex/objects/a/1")
    Path("weights.bin").symlink_to(".git/annex/objects/b/2")
    assert_compiles(small, "model.onnx")


@pytest.mark.parametrize("path", [".env", ".ssh/key", "data/.key", "./.git/./config"])
def test_a_hidden_file_or_a_link_to_one(small, path):
    save_split(small, "net/model.onnx", f"net/{path}", path)
    refused("compile net/model.onnx -o model", "hidden")
    save_split(small, "net/model.onnx", f"net/{path}", "weights.bin")
    Path("net/weights.bin").symlink_to(path)
    refused("compile net/model.onnx -o model", "weights.bin", "hidden")


@pytest.mark.parametrize("location", ["../weights.bin", "data/../../weights.bin", "{here}/weights.bin"])
def test_a_path_out_of_the_folder(small, location):
    Path("net/data").mkdir(parents=True)
    save_split(small, "net/model.onnx", "weights.bin", location.format(here=Path.cwd()))
    refused("compile net/model.onnx -o model", "weights.bin")


@pytest.mark.parametrize("elsewhere", ["other", "net2"])
def test_a_link_out_of_the_folder(small, elsewhere):
    save_split(small, "net/model.onnx", f"{elsewhere}/real.bin", "weights.bin")
    Path("net/weights.bin").symlink_to(f"../{elsewhere}/real.bin")
    refused("compile net/model.onnx -o model", "weights.bin")


def test_a_missing_file(small):
    save_split(small, "model.onnx", "misplaced.bin", "weights.bin")
    refused("compile model.onnx -o model", "weights.bin")


@pytest.mark.parametrize("place", [{"offset": 100}, {"offset": 2**63 - 1}, {"length": 8}], ids=str)
def test_a_range_that_does_not_fit(small, place):
    save_split(small, "model.onnx", "weights.bin", "weights.bin", **place)
    refused("compile model.onnx -o model", r'weights\.bin|"[wb]"')
