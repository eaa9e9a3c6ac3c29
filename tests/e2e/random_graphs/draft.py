"""A graph under construction, and the random choices that shape it."""

import math
import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness import Case
from harness.cases import OPSET, names_read, with_output_types

LARGEST_FREE_SIZE = 19


@dataclass(frozen=True)
class Tensor:
    """A float32 value. Each size is a number, or the name of a free dimension, which is at least 1."""

    name: str
    shape: tuple

    @property
    def rank(self):
        return len(self.shape)

    @property
    def is_small(self):
        return math.prod(size if is_fixed(size) else LARGEST_FREE_SIZE // 2 for size in self.shape) < 100_000

    def shape_with(self, axis, *sizes):
        return (*self.shape[:axis], *sizes, *self.shape[axis + 1 :])


def is_fixed(size):
    return isinstance(size, int)


class Draft:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.has_free_sizes = self.chance(0.4)
        self.free_names = []
        self.derived_sizes = 0
        self.nodes, self.inputs, self.initializers, self.values = [], [], [], []

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        return self.random.choice(choices)

    def number(self, low, high):
        return self.random.randint(low, high)

    def size(self):
        """Often odd, and often a multiple of a vector's width."""
        return self.pick([self.number(1, 9), self.number(1, 70), self.pick([8, 16, 24, 32, 48, 64])])

    def maybe_free(self, name, size):
        if not (self.has_free_sizes and self.chance(0.7)):
            return size
        self.free_names.append(name)
        return name

    def derived(self, formula, *sizes):
        """`formula` of the sizes, or a new name if one of them is free."""
        if all(map(is_fixed, sizes)):
            return formula(*sizes)
        self.derived_sizes += 1
        return f"derived{self.derived_sizes}"

    def can_feed(self, size):
        return is_fixed(size) or size in self.free_names

    def input(self, shape):
        self.inputs.append(Tensor(f"x{len(self.inputs)}", tuple(shape)))
        return self.inputs[-1]

    def constant(self, value, dtype=np.int64):
        array = np.asarray(value, dtype)
        self.initializers.append(numpy_helper.from_array(array, f"c{len(self.initializers)}"))
        return Tensor(self.initializers[-1].name, array.shape)

    def weights(self, *shape, terms=1):
        """Scaled so that a sum of this many terms stays near 1."""
        return self.constant(self.numbers.standard_normal(shape) / math.sqrt(terms), np.float32)

    def add(self, op_type, *operands, shape=None, **attributes):
        """The result has the first operand's shape unless told otherwise."""
        return self.add_many(op_type, operands, [operands[0].shape if shape is None else shape], attributes)[
            0
        ]

    def add_many(self, op_type, operands, shapes, attributes):
        name = f"{op_type.lower()}{len(self.nodes)}"
        results = [Tensor(f"{name}_{index}", tuple(shape)) for index, shape in enumerate(shapes)]
        inputs = [operand.name if operand else "" for operand in operands]
        self.nodes.append(helper.make_node(op_type, inputs, [y.name for y in results], name, **attributes))
        return results

    def cases(self):
        """One model, with inputs of several sizes if it has free dimensions."""
        read = set(names_read(self.nodes))
        outputs = dict.fromkeys(y.name for y in self.values if y.name not in read or self.chance(0.1))
        graph = helper.make_graph(
            self.nodes,
            "random",
            [helper.make_tensor_value_info(x.name, onnx.TensorProto.FLOAT, x.shape) for x in self.inputs],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            self.initializers,
        )
        model = with_output_types(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)
        )
        limits = [LARGEST_FREE_SIZE, 3] if self.free_names else [1]
        return [Case(model, self._random_inputs(limit)) for limit in limits]

    def _random_inputs(self, limit):
        sizes = {name: self.number(1, 3 if name == "batch" else limit) for name in self.free_names}
        shapes = {x.name: [sizes.get(size, size) for size in x.shape] for x in self.inputs}
        return {name: self.numbers.standard_normal(shape, np.float32) for name, shape in shapes.items()}
