"""The templates for scans, selections and sorts, at sizes on both sides of each change of method."""

import numpy as np

from harness import (
    assert_close,
    booleans,
    check_against,
    compile_case,
    integers,
    normal,
    op,
    reference,
    together,
    uniform,
)

SPECIAL = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45, -1e-45]


def with_specials(x):
    x.flat[integers(x.size // 5, low=0, high=x.size)] = np.resize(SPECIAL, x.size // 5)
    return x


def any_bits(*shape, dtype):
    limits = np.iinfo(dtype)
    x = integers(*shape, low=limits.min, high=limits.max, dtype=dtype)
    x.flat[::7], x.flat[3::11] = limits.min, limits.max
    return x


def check_sizes(model_at, sizes, flags=""):
    """`model_at` gives pairs of a case and its answers. The first of `sizes` are free, and the last fixed."""

    def whole(size):
        cases, answers = zip(*model_at(*size), strict=True)
        case = together(*cases)
        names = (output.name for output in case.model.graph.output)
        return case, dict(zip(names, (y for ys in answers for y in ys), strict=True))

    models = [whole(size) for size in sizes]
    free = compile_case(models[0][0].freed(sizes[0]), flags, "free")
    fixed = compile_case(models[-1][0], flags, "fixed")
    for pair, (case, expected) in [*((free, model) for model in models), (fixed, models[-1])]:
        assert_close(pair.run(case.inputs), expected, tolerance=0, what=case.title)


def top_k(x, k, axis, largest, is_constant=False):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
    case = op("TopK", x, [k] if is_constant else np.int64([k]), axis=axis, largest=largest, outputs=2)
    return case, [np.take_along_axis(x, order, axis), order]


def unique(x, axis=None):
    answers = np.unique(x, return_index=True, return_inverse=True, return_counts=True, axis=axis)
    return op("Unique", x, outputs=4, **({} if axis is None else {"axis": axis})), answers


def cum_sum(x, axis, exclusive, reverse):
    steps = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    totals = np.cumsum(np.concatenate([np.zeros_like(steps[:1]), steps]), 0, x.dtype)
    totals = (totals[:-1] if exclusive else totals[1:])[:: -1 if reverse else 1]
    return op("CumSum", x, axis, exclusive=exclusive, reverse=reverse), [np.moveaxis(totals, 0, axis)]


def test_top_k():
    def model(n, k):
        rows = [
            normal(n),
            with_specials(normal(n)),
            np.sort(normal(n)),
            -np.sort(normal(n)),
            np.where(uniform(n) > 1.99, normal(n), -np.inf),
            integers(n),
            np.arange(n) % 16,
        ]
        yield top_k(np.array(rows, np.float32), k, 1, largest=1)
        yield top_k(any_bits(2, n, 3, dtype=np.uint64), k, 1, largest=0)

    sizes = [(5, 4), (0, 0), (9, 0), (1, 1), (32, 1), (160, 160), (161, 161), (999, 8), (4001, 300), (777, 9)]
    check_sizes(model, sizes)


def test_a_few_from_each_of_many_columns():
    def model(n, columns):
        yield top_k(with_specials(normal(2, n, columns)), 3, 1, largest=0, is_constant=True)
        yield top_k(any_bits(n, columns, dtype=np.int64), 1, 0, largest=1, is_constant=True)

    check_sizes(model, [(5, 4), (3, 0), (3, 32), (41, 37)])


def test_top_k_of_other_types():
    arrays = [any_bits(3, 203, dtype=dtype) for dtype in [np.int8, np.uint16, np.uint32, np.int64]]
    arrays += [with_specials(normal(3, 203, dtype=dtype)) for dtype in [np.float16, np.float64]]
    cases = [top_k(x, 3, 1, largest=number % 2, is_constant=True) for number, x in enumerate(arrays)]
    whole = together(*(case for case, _ in cases))
    actual = compile_case(whole).run(whole.inputs)
    assert_close(actual, dict(zip(actual, (y for _, ys in cases for y in ys), strict=True)), tolerance=0)


def test_unique_and_non_zero():
    def model(n, columns):
        yield unique(with_specials(normal(n)))
        yield unique(integers(n, columns, low=-1, high=2), axis=0)
        for mask in [booleans(n), uniform(3, columns, n) > 1.9]:
            yield op("NonZero", mask), [np.array(mask.nonzero())]

    check_sizes(model, [(5, 4), (1, 1), (64, 2), (2001, 9), (403, 1)])


def test_positions_of_extremes():
    def model(rows, columns):
        x = integers(rows, columns, low=0, high=3).astype(np.float32)
        x[::3] = with_specials(x[::3].copy())
        for name, find in ("ArgMax", np.argmax), ("ArgMin", np.argmin):
            yield op(name, x, axis=1, keepdims=0), [find(x, 1)]
            yield op(name, x, axis=1, keepdims=0, select_last_index=1), [columns - 1 - find(x[:, ::-1], 1)]

    check_sizes(model, [(5, 4), (3, 1), (7, 301), (99, 5)])


def test_sums_run_in_order():
    def model(rows, columns):
        for axis in 0, 1:
            yield cum_sum(normal(rows, columns), axis, exclusive=axis, reverse=1 - axis)
            yield cum_sum(integers(rows, columns), axis, exclusive=1 - axis, reverse=axis)
        yield cum_sum(normal(3, rows, columns), np.int64(columns % 3), exclusive=1, reverse=1)

    check_sizes(model, [(5, 4), (0, 2), (2, 0), (1, 1), (32, 128), (19, 3), (37, 275)])


def test_other_scans():
    x = uniform(19, 37, low=0.9, high=1.1)
    x[3, 5], x[4, 6], x[0, 0] = np.nan, np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        sums = [np.logaddexp.accumulate(x, axis) for axis in (0, 1)]
    pairs = [(op("LogCumSumExp", x, axis=axis, opset=29), sums[axis]) for axis in (0, 1)]
    pairs += [(op("CumProd", x, axis, opset=29), np.cumprod(x, axis)) for axis in (0, 1)]
    check_against(pairs)


def test_suppression():
    def model(count, limit, spread):
        corners = uniform(2, count, 2, low=0, high=spread)
        boxes = np.concatenate([corners, corners + uniform(2, count, 2, low=0.1, high=0.3)], 2)
        scores = uniform(2, 3, count, low=0, high=1).round(2)
        case = op("NonMaxSuppression", boxes, scores, np.int64([limit]), np.float32([0.1]), [0.2])
        yield case, reference(case).values()

    check_sizes(model, [(5, 4, 1), (70, 0, 1), (300, 200, 0), (3000, 9999, 9), (1501, 40, 1)])


def test_suppression_of_boxes_that_are_not_finite():
    corners = uniform(1, 900, 2, low=0, high=4)
    boxes = np.concatenate([corners, corners + 0.3], 2)
    boxes.flat[::37] = np.resize([*SPECIAL, 3e38], boxes.flat[::37].size)
    case = op("NonMaxSuppression", boxes, with_specials(normal(1, 2, 900)), [900], np.float32([0]))
    plain, optimised = compile_case(case, "-O0", "plain"), compile_case(case)
    for most_overlap in 0.3, 0, -1:
        inputs = case.fed(x3=np.float32([most_overlap])).inputs
        assert_close(optimised.run(inputs), plain.run(inputs))
