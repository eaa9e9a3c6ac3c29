"""What runs from Python hold on to: caps, the memory of large outputs, and leaks."""

import contextlib
import gc
import resource
import sys
import weakref

import numpy as np
import pytest

import ingot
from harness import compile_case, graph, normal

MIB = 1 << 20


def load(text, **values):
    return ingot.Model(compile_case(graph(text, **values).freed([3])).prefix)


def negation():
    return load("y = Neg(x)", x=normal(3))


def test_a_run_past_the_limit_fails_and_smaller_ones_go_on():
    model = load("where = NonZero(x)", x=normal(3))
    context = ingot.Context(model, threads=1, memory_limit=MIB)
    with pytest.raises(ingot.OutOfMemoryError, match="memory_limit"):
        context.run({"x": np.ones(MIB, np.float32)})
    assert context.run({"x": np.ones(20_000, np.float32)})["where"].tolist() == [list(range(20_000))]
    assert 0 < context.memory_bytes <= MIB


def test_large_outputs_take_over_the_memory_of_dead_ones():
    # From 32 MiB on, malloc always asks the system.
    context, x = ingot.Context(negation(), threads=1), np.ones(9 * MIB, np.float32)
    context.run({"x": x})
    assert context.memory_bytes >= x.nbytes

    faults = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(10):
        context.run({"x": x})
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - faults < 100  # 180 huge pages otherwise

    context.release_arena()
    assert context.memory_bytes < MIB


def test_an_optional_output_whose_shape_repeats_may_change_again():
    context = ingot.Context(load("n = Neg(x)  y = Optional(n)", x=normal(3)), threads=1)
    for x in map(normal, [30_000] * 3 + [40_000] * 3 + [5]):
        np.testing.assert_array_equal(context.run({"x": x})["y"], -x)


def test_a_data_dependent_shape_that_repeats_may_change_again():
    text = """
        where = NonZero(x)
        rows = Loop(trips, "") <body = b (i, go) => (on, row) {
            on = Identity(go)  step = Cast<to = 1>(i)  row = Add(x, step) }>"""
    context = ingot.Context(load(text, x=normal(3), trips=np.int64(2)), threads=1)
    runs = []
    for count in [3] * 4 + [5] * 4 + [2] * 3 + [0, 3]:
        x = np.float32(np.arange(30_000) < 5000 * count)
        runs.append((count, x, context.run({"x": x, "trips": np.array(count)})))
    for count, x, outputs in runs:
        np.testing.assert_array_equal(outputs["where"], np.nonzero(x))
        np.testing.assert_array_equal(outputs["rows"].ravel(), (x + np.arange(count)[:, None]).ravel())


def test_large_outputs_are_ordinary_arrays():
    inputs = [normal(size) for size in (50_000, 50_000, 60_000, 20_000, 300_000, 50_000) * 3]
    with ingot.Context(negation(), threads=1) as context:
        views = []
        for x in inputs:
            context.run({"x": x + 1})
            views.append(context.run({"x": x})["y"][1:])
        y = context.run({"x": inputs[0]})["y"]
    for x, view in zip(inputs, views, strict=True):
        np.testing.assert_array_equal(view, -x[1:])
    y.resize(200_000, refcheck=False)
    np.testing.assert_array_equal(y, np.pad(-inputs[0], (0, 150_000)))
    assert np._core.multiarray.get_handler_name() == "default_allocator"


@pytest.mark.parametrize(("memory_limit", "most_spares"), [(0, 5), (MIB, 0)])
def test_few_dead_outputs_are_kept(memory_limit, most_spares):
    context, x = ingot.Context(negation(), threads=1, memory_limit=memory_limit), normal(MIB // 4)
    results = [context.run({"x": x}) for _ in range(20)]
    before = context.memory_bytes
    results.clear()
    assert context.memory_bytes - before <= most_spares * MIB


def test_runs_leak_nothing():
    text = "y = Mul(x, k)  where = NonZero(x)  same = Identity(words)"
    x, k, words = normal(3), np.float32(2), np.array(["a"], object)
    model, large, y = load(text, x=x, k=k, words=words), normal(10_000), normal(3)
    inputs, cancelled = {"x": x, "k": k, "words": words}, ingot.Cancellation()
    cancelled.cancel()

    def work():
        context = ingot.Context(model, threads=1)
        context.run(inputs | {"x": large})
        context.run(inputs, ["where"], out={"y": y})
        context.infer_shapes(inputs)
        for values, options in [
            (inputs | {"x": large[::2]}, {}),
            (inputs | {"z": x}, {}),
            ({"x": x}, {}),
            (inputs, {"outputs": ["y", "z"]}),
            (inputs, {"cancellation": cancelled}),
        ]:
            with contextlib.suppress(ingot.InvalidArgumentError, ingot.CancelledError):
                context.run(values, **options)

    def counts(rounds):
        for _ in range(rounds):
            work()
        sys._clear_type_cache()  # it keeps the names of methods that C code has looked up
        gc.collect()
        return [
            sys.getrefcount(value) for value in (x, k, y, x.dtype, inputs, *model.outputs)
        ], sys.getallocatedblocks()

    references, blocks = counts(100)
    references_after, blocks_after = counts(500)
    assert references_after == references
    assert blocks_after - blocks < 100


def test_a_model_is_freed_with_its_last_context():
    model = negation()
    model.context = ingot.Context(model)
    model.context.run({"x": normal(3)})
    alive = weakref.ref(model._pair.handle)
    del model
    gc.collect()
    assert alive() is None
