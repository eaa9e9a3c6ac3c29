"""A Model pickles by content."""

import copy
import gc
import os
import pickle
import platform
import sys
from pathlib import Path

import pytest

import ingot
from cuda_rig import in_child
from harness import ROOT, assert_close, compile_case, execute, graph, normal, reference, weights
from ingot import _pair


def product():
    return graph("y = MatMul(x, w)", x=normal(3, 40), w=weights(40, 50))


def answer(model, case):
    return ingot.Context(model, threads=1).run(case.inputs)


def remove_files():
    for path in Path().iterdir():
        path.unlink()


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_what_was_loaded_is_pickled_whatever_becomes_of_the_files(protocol):
    cases = [product(), product()]
    models = [ingot.Model(compile_case(case).prefix) for case in cases]
    Path("model.json").write_text("")
    remove_files()
    for _ in range(2):
        models = [pickle.loads(pickle.dumps(model, protocol)) for model in models]
        for model, case in zip(models, cases, strict=True):
            assert_close(answer(model, case), reference(case))


def test_a_pair_that_is_replaced_during_the_load_pickles_as_it_runs(monkeypatch):
    case, load = product(), _pair._load

    def replace_and_load(*arguments):
        monkeypatch.setattr(_pair, "_load", load)
        compile_case(product())
        return load(*arguments)

    compile_case(case)
    monkeypatch.setattr(_pair, "_load", replace_and_load)
    model = ingot.Model("model")
    assert_close(answer(pickle.loads(pickle.dumps(model)), case), answer(model, case), tolerance=0)


def test_another_process_needs_no_disk():
    case = product()
    fleet = "--target 'llvm -mcpu=x86-64-v2,x86-64-v3'" if platform.machine() == "x86_64" else ""
    job = pickle.dumps((ingot.Model(compile_case(case, fleet).prefix), case.inputs))
    remove_files()
    program = """if True:
        import pickle, sys, ingot
        model, inputs = pickle.loads(bytes.fromhex(input()))
        print(pickle.dumps(ingot.Context(model).run(inputs)).hex())
    """
    environment = os.environ | {"PYTHONPATH": ROOT / "python", "TMPDIR": Path.cwd(), "HOME": Path.cwd()}
    reply = execute(sys.executable, "-c", program, input=job.hex(), env=environment).stdout
    assert_close(pickle.loads(bytes.fromhex(reply)), reference(case))
    assert list(Path().iterdir()) == []


def test_weights_travel_out_of_band_and_outlive_the_model():
    case, buffers = product(), []
    header = pickle.dumps(ingot.Model(compile_case(case).prefix), 5, buffer_callback=buffers.append)
    gc.collect()
    assert [bytes(buffer) for buffer in buffers] == [Path("model.so").read_bytes()]
    assert_close(answer(pickle.loads(header, buffers=buffers), case), reference(case))


def test_a_model_keeps_no_descriptor_and_leaves_no_mapping():
    compile_case(product())
    gc.collect()
    descriptors, mappings = sorted(Path("/proc/self/fd").iterdir()), Path("/proc/self/maps")
    unpickled = mappings.read_text().count("ingot-library")
    models = [ingot.Model("model")]
    models.append(pickle.loads(pickle.dumps(models[0])))
    assert sorted(Path("/proc/self/fd").iterdir()) == descriptors
    models.clear()
    assert str(Path("model.so").resolve()) not in mappings.read_text()
    assert mappings.read_text().count("ingot-library") == unpickled


def test_damage_on_the_way_is_found_unless_the_options_skip_the_check():
    compile_case(product())
    library = Path("model.so").read_bytes()
    middle = len(library) - 4000  # among the weights, which come last
    damaged = library[:middle] + bytes([library[middle] ^ 1]) + library[middle + 1 :]

    def send(model):
        return pickle.loads(pickle.dumps(model).replace(library, damaged))

    with pytest.raises(ingot.InvalidArtifactError, match="the model's library is damaged"):
        send(ingot.Model("model"))
    assert list(send(ingot.Model("model", skip_checksums=True)).outputs) == ["y"]


def test_copies_share_the_pair_and_a_context_has_none():
    case = product()
    model = ingot.Model(compile_case(case).prefix)
    model.labels = [model.metadata.graph_name]
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert (twin.labels, twin.inputs, twin.metadata) == (model.labels, model.inputs, model.metadata)
        assert twin.labels is not model.labels
        assert_close(answer(twin, case), reference(case))
    assert copy.deepcopy(model)._pair is model._pair
    for duplicate in (pickle.dumps, copy.copy, copy.deepcopy):
        with pytest.raises(TypeError, match=r"send context\.model"):
            duplicate(ingot.Context(model))


@in_child
def test_a_model_for_a_gpu(hurried_pocl):
    case = product()
    model = ingot.Model(compile_case(case, "--target opencl").prefix, device="cl:0")
    twin = pickle.loads(pickle.dumps(model))
    assert twin.device == "cl:0"
    assert_close(answer(twin, case), reference(case))
