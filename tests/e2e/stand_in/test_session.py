"""Opening a session, what it says of its model, and the code that it compiles."""

import copy
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import ingot.onnxruntime as ours
from harness import execute, graph, normal, weights
from harness.cache import Compiler
from harness.stand_in import (
    ADD,
    X,
    errors_of,
    identity,
    model,
    same_error,
    same_result,
    save,
    serialized,
    session,
)

CPU = "CPUExecutionProvider"


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    watched = Compiler(tmp_path)
    monkeypatch.setenv("INGOT_COMPILER", str(watched.path))
    return watched


def ports(opened):
    groups = opened.get_inputs(), opened.get_overridable_initializers(), opened.get_outputs()
    return [[(port.name, port.type, port.shape, str(port)) for port in group] for group in groups]


@pytest.mark.parametrize("form", [str, Path, lambda path: Path(path).read_bytes()])
def test_a_session_opens_a_path_or_bytes(form):
    def run(ort):
        opened = ort.InferenceSession(form(save()))
        private = opened._model_path, opened._model_bytes, opened._providers, opened._provider_options
        return opened.run(None, {"x": X}), private, opened._sess_options.intra_op_num_threads

    same_result(run)


@pytest.mark.parametrize(
    "text",
    [
        ADD,
        """(float[n, 2] x) => (float[] a, float[?, ?] b, float[p, q] c, float[] d, int64[] e, float[p] f)
        { a = Relu(x)  b = Relu(x)  c = Relu(x)  d = Concat<axis=0>(x, x)  e = NonZero(x)  f = Relu(x) }""",
        '(float[-1, "?", ?] x) => (float[-1, "?", ?] y) { y = Relu(x) }',
        identity("float[]"),
        identity("string[n]"),
        identity("seq(int64[2])"),
        identity("optional(bool[2])"),
    ],
)
def test_ports_are_described_alike(text):
    same_result(lambda ort: ports(session(text, ort=ort)))


def test_a_shape_may_be_edited():
    [port] = session().get_inputs()
    port.shape[0] = 1
    assert port.shape == ["n", 2]


@pytest.mark.parametrize("version", [None, 0, 7])
def test_metadata_is_the_same(version):
    proto = model(ADD)
    proto.producer_name, proto.domain, proto.doc_string, proto.graph.doc_string = "p", "d", "é", "g"
    onnx.helper.set_model_props(proto, {"character": "a\nb", "": "x"})
    if version is not None:
        proto.model_version = version
    fields = "producer_name graph_name domain description graph_description version custom_metadata_map"
    same_result(
        lambda ort: [getattr(session(proto, ort=ort).get_modelmeta(), name) for name in fields.split()]
    )


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("missing.onnx", "NoSuchFile", "missing.onnx"),
        (".", "InvalidProtobuf", "directory"),
        (b"junkjunk", "InvalidProtobuf", "not an ONNX model"),
        (b"", "InvalidArgument", "empty"),
        (bytearray(2), "TypeError", "bytearray"),
        (serialized("(float x) => (float y) { y = Warp(x) }"), "InvalidGraph", "not supported\n  Warp"),
        (serialized("(float[2] x, float[3] w) => (float[] y) { y = Add(x, w) }"), "Fail", "do not broadcast"),
        (serialized("(float x) => (float y) { y = Add(x, w) }"), "InvalidArgument", '"w"'),
    ],
    ids=range(8),
)
def test_a_bad_model_raises_our_message_in_their_type(source, error, message):
    same_error(lambda ort: ort.InferenceSession(source), error, message)


def test_an_unsupported_operator_is_refused_at_once_even_if_a_rank_is_unknown():
    with pytest.raises(errors_of(ours).Fail, match="Warp"):
        session("(float[] x) => (float[] y) { y = Warp(x) }")


def test_a_model_in_ort_format_is_named_as_such():
    with pytest.raises(errors_of(ours).Fail, match="ORT format"):
        ours.InferenceSession(b"\x14\0\0\0ORTM\0\0\0\0")


@pytest.mark.parametrize(
    "providers", [["CUDAExecutionProvider", CPU], [("CUDAExecutionProvider", {"device_id": 0})], ["Warp"]]
)
def test_another_provider_warns_and_gives_the_cpu(providers):
    def run(ort):
        with pytest.warns(UserWarning, match="not in available provider names"):
            opened = session(providers=providers, ort=ort)
        opened.set_providers([CPU], [{}])
        return opened.get_providers(), opened.get_provider_options(), opened.run(["y"], {"x": X})

    same_result(run)


@pytest.mark.parametrize("arguments", [([1],), ([CPU], []), ([CPU], [1]), ([(CPU, {})], [{}]), ({CPU},)])
def test_malformed_providers_are_refused(arguments):
    same_error(lambda ort: session(ort=ort).set_providers(*arguments), "ValueError")


def test_an_input_without_a_rank_compiles_once_for_each_rank(compiler):
    opened = ours.InferenceSession(save("(float[] x) => (float[] y) { y = Neg(x) }"))
    Path("model.onnx").write_bytes(b"gone")
    compiler.calls()
    for shape in [(2,), (2, 3), (), (5,), (1, 1), ()]:
        x = np.asarray(normal(*shape))
        np.testing.assert_array_equal(opened.run(None, {"x": x})[0], -x, strict=True)
    assert compiler.compiles() == 3


def test_an_input_may_have_another_rank_than_was_inferred():
    text = "(float[] x) => (float[a, b] y) { y = Neg(x) }"
    same_result(lambda ort: [session(text, ort=ort).run(None, {"x": x}) for x in (X, X[None], X)])


def test_a_declared_scalar_may_have_any_shape():
    def run(ort):
        opened = session(
            "(float[n, 2] x, float s) => (float[] y, float z) { y = Mul(x, s)  z = Neg(s) }", ort=ort
        )
        return [opened.run(None, {"x": X, "s": s}) for s in ([2], np.array(3, np.float32), X, [4])]

    same_result(run)


def test_sizes_that_decide_a_rank_are_compiled_in():
    def run(ort):
        opened = session("(float[] x, int64[] s) => (float[] y) { y = Reshape(x, s) }", ort=ort)
        return [opened.run(None, {"x": X, "s": shape}) for shape in ([6], [2, 3], [1, 6])]

    same_result(run)


def test_a_rank_that_the_model_refuses_is_compiled_once(compiler):
    opened = session(
        "(float[] x, float[] w) => (float[] y, float[] z) { y = Softmax<axis=1>(x)  z = Neg(w) }"
    )
    for attempt in range(2):
        compiler.calls()
        with pytest.raises(errors_of(ours).Fail, match="Softmax"):
            opened.run(None, {"x": X[0], "w": X})
        assert bool(compiler.compiles()) == (attempt == 0)
    assert opened.run(["y"], {"x": X, "w": X})[0].shape == X.shape


def test_an_optional_without_a_rank_may_be_left_out():
    def run(ort):
        opened = session(identity("optional(float[])"), ort=ort)
        return [opened.run(None, feed) for feed in ({}, {"x": X}, {"x": None})]

    same_result(run)


def test_passing_a_large_default_compiles_again_once(compiler):
    proto = graph("y = Add(x, w)", x=normal(4096), w=weights(4096)).model
    proto.graph.input.append(onnx.helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [4096]))
    x, w = normal(4096), normal(4096)

    def run(ort):
        opened = session(proto, ort=ort)
        feeds = [{"x": x}, {"x": x, "w": w}, {"x": x}, {"x": x, "w": x}, {"x": x, "w": None}]
        return ports(opened), [opened.run(None, feed) for feed in feeds]

    same_result(run)
    assert compiler.compiles() == 2


class Tagged(ours.InferenceSession):
    def __init__(self, path, options):
        self.before = 1
        super().__init__(path, options)
        self.after = 2


def test_a_session_pickles_by_content(tmp_path, monkeypatch):
    Path("files").mkdir()
    w = weights(2, 300)
    proto = graph("y = MatMul(x, w)", x=normal(3, 2), w=w).freed([3]).model
    onnx.save(proto, "files/model.onnx", save_as_external_data=True, location="data")
    options = ours.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_free_dimension_override_by_name("n3", 3)
    opened = Tagged("files/model.onnx", options)
    expected = opened.run(None, {"x": X})[0]
    pickled = pickle.dumps(opened)
    shutil.rmtree("files")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))

    for twin in (pickle.loads(pickled), copy.deepcopy(opened)):
        assert (type(twin), twin.before, twin.after) == (Tagged, 1, 2)
        assert twin.get_session_options().intra_op_num_threads == 1
        assert twin.get_inputs()[0].shape == [3, 2]
        np.testing.assert_array_equal(twin.run(None, {"x": X})[0], expected)


def test_a_pickled_session_runs_in_a_process_that_never_imported_us():
    Path("session.pickle").write_bytes(pickle.dumps(session(identity("float[]"))))
    code = "import pickle; print(pickle.load(open('session.pickle', 'rb')).run(None, {'x': [1, 2]})[0])"
    assert execute(sys.executable, "-c", code).stdout == "[1. 2.]\n"
