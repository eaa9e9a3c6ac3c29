"""The steps that extend a graph. Each takes a value and gives a new one, or None if it does not apply.

All are continuous and keep values near 1, so that rounding errors stay small however they are combined.
"""

import math
import operator

import numpy as np

from .draft import is_fixed
from .layers import LAYERS, activation

INT_MAX = np.iinfo(np.int64).max


def broadcasts_to(shape, target):
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def partner_for(draft, x):
    """An earlier value, an input or a constant that broadcasts to `x`."""
    earlier = [y for y in draft.values if y is not x and broadcasts_to(y.shape, x.shape)]
    if earlier and draft.chance(0.7):
        return draft.pick(earlier)
    tail = x.shape[draft.number(0, x.rank) :]
    if draft.chance(0.5):
        return draft.input(size if draft.can_feed(size) and draft.chance(0.7) else 1 for size in tail)
    return draft.weights(*(size if is_fixed(size) and draft.chance(0.6) else 1 for size in tail))


def arithmetic(draft, x):
    operands = draft.random.sample([x, partner_for(draft, x)], 2)
    op_type = draft.pick(["Add", "Add", "Sub", "Mul", "Max", "Min", "Div"])
    if op_type == "Div":
        operands[1] = draft.add("Add", draft.add("Abs", operands[1]), draft.constant(1, np.float32))
    return draft.add(op_type, *operands, shape=x.shape)


def masked(draft, x):
    signs = draft.input(size if draft.can_feed(size) and draft.chance(0.6) else 1 for size in x.shape)
    mask = draft.add("Less", signs, draft.constant(0, np.float32))
    return draft.add("Where", mask, x, partner_for(draft, x), shape=x.shape)


def outer_sum(draft, x):
    size = draft.number(2, 9)
    column = draft.add("Unsqueeze", x, draft.constant([-1]), shape=(*x.shape, 1))
    if draft.chance(0.5):
        return draft.add("Expand", column, draft.constant([size]), shape=(*x.shape, size))
    return draft.add("Add", column, draft.input([size]), shape=(*x.shape, size))


def reduction(draft, x):
    axes = draft.random.sample(range(x.rank), draft.number(1, min(x.rank, 2)))
    keeps = len(axes) == x.rank or draft.chance(0.6)
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keeps or axis not in axes]
    op_type = draft.pick(["ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum"])
    y = draft.add(op_type, x, draft.constant(axes), shape=shape, keepdims=int(keeps))
    if op_type == "ReduceSum":
        y = draft.add("Mul", y, draft.constant(0.05, np.float32))
    return draft.add("Sub", x, y) if keeps and draft.chance(0.5) else y


def transposition(draft, x):
    order = draft.random.sample(range(x.rank), x.rank)
    return draft.add("Transpose", x, shape=[x.shape[axis] for axis in order], perm=order)


def reshaped(draft, x, axis, count, target, sizes):
    """Puts `sizes`, spelled `target`, in the place of `count` axes. The rest come from Shape nodes."""
    before = draft.add("Shape", x, end=axis)
    after = draft.add("Shape", x, start=axis + count)
    shape = draft.add("Concat", before, draft.constant(target), after, axis=0)
    return draft.add("Reshape", x, shape, shape=(*x.shape[:axis], *sizes, *x.shape[axis + count :]))


def merged_axes(draft, x):
    if x.rank < 2:
        return None
    axis = draft.number(0, x.rank - 2)
    return reshaped(draft, x, axis, 2, [-1], [draft.derived(operator.mul, *x.shape[axis : axis + 2])])


def split_axis(draft, x):
    axis = draft.number(0, x.rank - 1)
    size = x.shape[axis]
    if not is_fixed(size):
        return None
    factor = draft.pick([factor for factor in range(1, size + 1) if size % factor == 0])
    return reshaped(draft, x, axis, 1, [factor, -1], [factor, size // factor])


def concatenation(draft, x):
    axis = draft.number(0, x.rank - 1)
    fitting = [y for y in draft.values if y.rank == x.rank and y.shape_with(axis) == x.shape_with(axis)]
    parts = [x, *(draft.pick(fitting) for _ in range(draft.number(1, 2)))]
    if all(map(draft.can_feed, x.shape_with(axis))) and draft.chance(0.4):
        parts.append(draft.input(x.shape_with(axis, draft.number(1, 9))))
    draft.random.shuffle(parts)
    size = draft.derived(lambda *sizes: sum(sizes), *(part.shape[axis] for part in parts))
    return draft.add("Concat", *parts, shape=x.shape_with(axis, size), axis=axis)


def split(draft, x):
    axis = draft.number(0, x.rank - 1)
    size = x.shape[axis]
    if not is_fixed(size) or size < 2:
        return None
    first = draft.pick([size // 2, draft.number(1, size - 1)])
    sizes = [first, size - first]
    shapes = [x.shape_with(axis, part) for part in sizes]
    head, tail = draft.add_many("Split", [x, draft.constant(sizes)], shapes, {"axis": axis})
    draft.values.append(head)
    return tail


def slicing(draft, x):
    axis = draft.number(0, x.rank - 1)
    size = x.shape[axis]
    step = draft.pick([1, 1, 2, 3, -1, -2])
    if is_fixed(size):
        low, high = sorted(draft.number(0, size - 1) for _ in range(2))
        start, end = (low, high + 1) if step > 0 else (high, low - 1 - size)
    else:
        start, end = draft.pick([(0, INT_MAX), (-3, INT_MAX), (0, 4)]) if step > 0 else (-1, -INT_MAX)
    length = draft.derived(lambda size: len(range(size)[start:end:step]), size)
    bounds = (draft.constant([number]) for number in (start, end, axis, step))
    return draft.add("Slice", x, *bounds, shape=x.shape_with(axis, length))


def padding(draft, x):
    axis = draft.number(0, x.rank - 1)
    pads = [draft.number(0, 3), draft.number(0, 3)]
    size = x.shape[axis]
    mode = draft.pick(["constant", "edge", *(["reflect"] if is_fixed(size) and size > max(pads) else [])])
    shape = x.shape_with(axis, draft.derived(lambda size: size + sum(pads), size))
    return draft.add("Pad", x, draft.constant(pads), None, draft.constant([axis]), shape=shape, mode=mode)


def gathering(draft, x):
    axis = draft.number(0, x.rank - 1)
    size = x.shape[axis] if is_fixed(x.shape[axis]) else 1
    shape = [] if x.rank > 1 and draft.chance(0.4) else [draft.number(1, 11)]
    indices = np.reshape([draft.number(-size, size - 1) for _ in range(math.prod(shape))], shape)
    return draft.add("Gather", x, draft.constant(indices), shape=x.shape_with(axis, *shape), axis=axis)


def within_rank_five(step):
    return lambda draft, x: step(draft, x) if x.rank < 5 else None


STEPS = [
    *LAYERS,
    *[activation, arithmetic] * 4,
    *[transposition, concatenation, slicing, reduction] * 2,
    *map(within_rank_five, [outer_sum, split_axis]),
    masked,
    merged_axes,
    split,
    padding,
    gathering,
]
