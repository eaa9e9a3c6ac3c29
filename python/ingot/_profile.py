"""Where the profiled runs of a Context spent their time."""

from dataclasses import dataclass

from ._abi import IngotCallProfile, decode


@dataclass(frozen=True, kw_only=True)
class CallProfile:
    """One call of a kernel or an external function in the graph. Its figures are sums over the runs."""

    kernel: str
    nodes: tuple[str, ...]
    """The ONNX nodes that the call computes."""
    invocations: int
    nanoseconds: int
    flops: float
    bytes: float
    tasks: int
    """The pieces that threads can take."""
    rounds: int
    """The tasks over the Context's threads, rounded up at each invocation."""


def read_call(call: IngotCallProfile) -> CallProfile:
    return CallProfile(
        kernel=decode(call.kernel),
        nodes=tuple(map(decode, call.nodes[: call.node_count])),
        invocations=call.invocations,
        nanoseconds=call.nanoseconds,
        flops=call.flops,
        bytes=call.bytes,
        tasks=call.tasks,
        rounds=call.rounds,
    )
