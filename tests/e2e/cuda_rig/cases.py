"""Small models for tests that are about the runtime."""

from harness import graph, integers, normal, weights


def layers(rows=3):
    """Several kernels, with weights and an arena."""
    text = "p = MatMul(x, v)  r = Relu(p)  s = Softmax<axis = 0>(r)  y = MatMul(s, w)"
    return graph(text, x=normal(rows, 8), v=weights(8, 12), w=weights(12, 5))


def lookup():
    """A kernel that checks its data: an index may be out of range."""
    return graph(
        "[lookup] g = Gather(table, i)  s = Softmax<axis = 0>(g)  y = MatMul(s, w)",
        i=integers(4, low=0, high=6),
        table=weights(6, 8),
        w=weights(8, 5),
    )


def sorting():
    """A call on the CPU between two on the GPU."""
    return graph("r = Exp(x)  top, where = TopK(r, k)  y = Neg(top)", x=normal(4, 50), k=[3], outputs=["y"])
