"""SessionOptions and RunOptions: each is honoured, refused, or only tunes ONNX Runtime."""

import json
import pickle
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot.onnxruntime as ours
from harness.cache import hollow_adder
from harness.stand_in import ADD, X, errors_of, model, same_error, same_result, save, session

ENDLESS = """(float x, int64 n) => (float y) {
    y = Loop(n, , x) <body = step (int64 i, bool c, float a) => (bool d, float b)
        { d = Identity(c)  b = Sin(a) }>
}"""


def options_of(ort=ours, entries=(), **settings):
    options = ort.SessionOptions()
    for name, value in settings.items():
        setattr(options, name, value)
    for entry in dict(entries).items():
        options.add_session_config_entry(*entry)
    return options


@pytest.mark.parametrize("kind", ["SessionOptions", "RunOptions"])
def test_the_defaults_are_the_same(kind):
    names = [
        name for name, member in vars(getattr(onnxruntime, kind)).items() if isinstance(member, property)
    ]
    assert names
    same_result(lambda ort: {name: repr(getattr(getattr(ort, kind)(), name)) for name in names})


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda options: setattr(options, "intra_op_threads", 1), "AttributeError"),
        (lambda options: setattr(options, "intra_op_num_threads", 1.0), "TypeError"),
        (lambda options: setattr(options, "graph_optimization_level", 99), "TypeError"),
        (lambda options: setattr(options, "enable_profiling", "yes"), "TypeError"),
        (lambda options: options.add_session_config_entry("a", 1), "TypeError"),
        (lambda options: options.get_session_config_entry("a"), "RuntimeError"),
    ],
)
def test_misuse_is_refused_alike(misuse, error):
    same_error(lambda ort: misuse(ort.SessionOptions()), error)


def test_tuning_is_accepted_and_the_session_keeps_a_copy():
    def run(ort):
        options = options_of(
            ort,
            {"session.intra_op.allow_spinning": "0", "session.set_denormal_as_zero": "0", "mine": "1"},
            graph_optimization_level=ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
            execution_mode=ort.ExecutionMode.ORT_PARALLEL,
            enable_cpu_mem_arena=0,
            inter_op_num_threads=np.int64(2),
            intra_op_num_threads=-1,
        )
        opened = session(ADD, options, ort=ort)
        options.inter_op_num_threads = 3
        kept = opened.get_session_options()
        return opened.run(None, {"x": X}), kept.inter_op_num_threads, kept.get_session_config_entry("mine")

    same_result(run)


def test_options_pickle():
    options = options_of(entries={"a": "b"}, execution_mode=ours.ExecutionMode.ORT_PARALLEL)
    options.add_free_dimension_override_by_name("n", 5)
    twin = pickle.loads(pickle.dumps(options))
    assert (twin.execution_mode, twin.get_session_config_entry("a")) == (ours.ExecutionMode.ORT_PARALLEL, "b")
    assert session(ADD, twin).get_inputs()[0].shape == [5, 2]


@pytest.mark.parametrize(
    "ask",
    [
        lambda options: options.add_session_config_entry("session.set_denormal_as_zero", "1"),
        lambda options: options.add_session_config_entry("optimization.enable_gelu_approximation", "1"),
        lambda options: options.add_session_config_entry("session.load_model_format", "ORT"),
        lambda options: options.add_initializer("w", ours.OrtValue.ortvalue_from_numpy(X[0])),
        lambda options: options.add_external_initializers(["w"], [ours.OrtValue.ortvalue_from_numpy(X[0])]),
        lambda options: setattr(options, "optimized_model_filepath", "model.ort"),
    ],
)
def test_an_option_that_would_change_results_is_refused(ask):
    options = ours.SessionOptions()
    ask(options)
    with pytest.raises(errors_of(ours).Fail, match="is not supported by Ingot"):
        session(ADD, options)


@pytest.mark.parametrize(("way", "label"), [("name", "n"), ("denotation", "data_batch")])
def test_an_override_fixes_a_dimension(way, label):
    proto = model('(float[n, m] x, float["?", ?] w) => (float[] y, float[] z) { y = Neg(x)  z = Neg(w) }')
    proto.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"

    def overridden(ort):
        options = ort.SessionOptions()
        getattr(options, f"add_free_dimension_override_by_{way}")(label, 3)
        getattr(options, f"add_free_dimension_override_by_{way}")("absent", 4)
        options.add_free_dimension_override_by_name("?", 3)
        return session(proto, options, ort=ort)

    same_result(
        lambda ort: [port.shape for port in overridden(ort).get_inputs() + overridden(ort).get_outputs()]
    )
    same_result(lambda ort: overridden(ort).run(None, {"x": X, "w": X}))
    same_error(lambda ort: overridden(ort).run(None, {"x": X[:2], "w": X}), "InvalidArgument", "dimensions")


def test_overrides_that_disagree_are_refused():
    proto = model(ADD)
    proto.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"

    def overridden(ort):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_denotation("DATA_CHANNEL", 5)
        return session(proto, options, ort=ort)

    same_error(overridden, "InvalidArgument", "axis 1")


@pytest.mark.parametrize("way", ["memory", "folder"])
def test_a_model_in_bytes_can_be_given_its_external_data(way):
    data = np.arange(4, dtype=np.float32).tobytes()
    Path("files").mkdir()
    Path("files/data").write_bytes(data)

    def run(ort):
        options = ort.SessionOptions()
        if way == "memory":
            options.add_external_initializers_from_files_in_memory(["data"], [data], [len(data)])
        else:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", "files")
        return session(hollow_adder("data"), options, ort=ort).run(None, {"x": [1]})

    same_result(run)


def test_the_optimized_model_is_written_and_opens():
    def run(ort):
        path = f"{ort.__name__}.onnx"
        ort.InferenceSession(save(), options_of(ort, optimized_model_filepath=path))
        onnx.checker.check_model(path)
        return ort.InferenceSession(path).run(None, {"x": X})

    same_result(run)


def test_a_load_can_be_cancelled():
    def cancelled(ort):
        options = ort.SessionOptions()
        options.set_load_cancellation_flag(True)
        session(ADD, options, ort=ort)

    same_error(cancelled, "ModelLoadCanceled")


def test_terminate_stops_runs_until_it_is_cleared():
    opened, options = session(ENDLESS), ours.RunOptions()
    timer = threading.Timer(0.05, setattr, [options, "terminate", True])
    timer.start()
    for count in (2**62, 1):
        with pytest.raises(errors_of(ours).Fail, match="terminate"):
            opened.run(None, {"x": 0, "n": count}, options)
    timer.join()
    options.terminate = False
    assert opened.run(None, {"x": 0, "n": 1}, options) == [0]


def test_a_seed_repeats_the_numbers_of_later_sessions():
    def draws(seed):
        ours.set_seed(seed)
        opened = session("() => (float[8] y) { y = RandomNormal<shape=[8]>() }")
        return [opened.run(None, {})[0].tolist() for _ in range(2)]

    first = draws(1)
    assert first[0] != first[1]
    assert draws(1) == first != draws(-2)


def test_a_profile_has_each_run_and_its_kernels():
    same_result(lambda ort: session(ort=ort).end_profiling())
    opened = session(ADD, options_of(enable_profiling=True, profile_file_prefix="trace"))
    for _ in range(2):
        opened.run(None, {"x": X})
    path = opened.end_profiling()
    opened.run(None, {"x": X})

    assert path.startswith("trace_")
    assert opened.get_profiling_start_time_ns() > 0
    events = json.loads(Path(path).read_text())
    runs = [event for event in events if event["name"] == "model_run"]
    assert len(runs) == 2
    for run in runs:
        within = [
            each for each in events if each["cat"] == "Node" and 0 <= each["ts"] - run["ts"] <= run["dur"]
        ]
        assert {node for event in within for node in event["args"]["nodes"]} == {"Add:y", "Neg:z"}


def test_a_dropped_session_writes_its_profile():
    session(ADD, options_of(enable_profiling=True)).run(None, {"x": X})
    [path] = Path().glob("onnxruntime_profile_*.json")
    assert json.loads(path.read_text())[-1]["name"] == "model_run"
