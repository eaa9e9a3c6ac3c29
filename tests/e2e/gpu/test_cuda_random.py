"""Random operators in a run that the caller has captured in a CUDA graph of its own."""

import numpy as np
import pytest

from cuda_rig import in_child, start
from cuda_rig.runtime import library
from harness import graph

COUNT = 64
CASES = {
    "fused": "u = RandomUniformLike(x)  y = Add(x, u)",
    "own seed": "u = RandomUniformLike<seed = 3.0>(x)  y = Add(x, u)",
    "after another kernel": "m = ReduceMax(x)  u = RandomUniformLike(x)  y = Add(m, u)",
}


class Replays:
    def __init__(self, machine, nodes, seed=None):
        zeros = np.zeros(COUNT, np.float32)
        program = start(machine, graph(nodes, x=zeros))
        self.model, self.cuda, self.stream = program.model, program.cuda, program.cuda.stream()
        self.x, self.y = self.cuda.upload(zeros), self.cuda.empty(zeros)
        self.run()
        if seed is not None:
            self.seed(seed)
        with self.cuda.captured(self.stream) as self.graph:
            self.model.run([self.x], [self.y], self.stream)

    def seed(self, seed):
        library().ingot_context_seed(self.model.context, seed)

    def numbers(self):
        y = self.cuda.read(self.y, self.stream)
        assert y.min() >= 0
        assert y.max() < 1
        return y.tolist()

    def run(self):
        self.model.run([self.x], [self.y], self.stream)
        return self.numbers()

    def replay(self):
        self.cuda.call("cuGraphLaunch", self.graph, self.stream)
        return self.numbers()


@pytest.mark.parametrize("name", CASES)
@in_child
def test_each_replay_draws_new_numbers(gpu, name):
    replays = Replays(gpu, CASES[name])
    numbers = [*replays.replay(), *replays.replay(), *replays.run(), *replays.replay()]
    assert len(set(numbers)) > len(numbers) - 3  # two numbers of 24 bits may be equal by chance


@in_child
def test_a_seed_repeats_the_replays(gpu):
    replays = Replays(gpu, CASES["fused"], seed=1)
    first = [replays.replay(), replays.replay()]
    assert first[0] != first[1]
    replays.seed(2)
    assert replays.replay() not in first
    replays.seed(1)
    assert [replays.replay(), replays.replay()] == first
