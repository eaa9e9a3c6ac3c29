"""The caller's side of a run on device tensors."""

from dataclasses import dataclass

import numpy as np

from harness import Case, assert_close, normal, reference

from .driver import Driver
from .runtime import Model


class Request:
    """An input in device memory, room for its output, and the answer to expect there."""

    def __init__(self, cuda, case, offset=0):
        (x,), (self.expected,) = case.inputs.values(), reference(case).values()
        self.cuda, self.x, self.y = cuda, cuda.upload(x, offset), cuda.empty(self.expected, offset)

    def submit(self, model, stream=None, **options):
        model.run([self.x], [self.y], stream, **options)

    def check(self, stream=None):
        """Also spoils the output, so that the next run has to write it again."""
        assert_close({"y": self.cuda.read(self.y, stream)}, {"y": self.expected})
        self.cuda.write(self.y, np.full_like(self.expected, np.nan), stream)


@dataclass
class Program:
    case: Case
    cuda: Driver
    model: Model

    def request(self, rows=3, offset=0):
        """With a new input for `layers`."""
        return Request(self.cuda, self.case.fed(x=normal(rows, 8)), offset)


def start(machine, case):
    pair = machine.compile(case)
    cuda = Driver(machine)
    return Program(case, cuda.in_primary_context(), Model(pair))
