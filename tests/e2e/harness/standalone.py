"""Compiles with --emit static, and calls the archive's functions from this process."""

import ctypes
import itertools
from pathlib import Path

import ml_dtypes  # noqa: F401 (NumPy then knows the narrow types by name)
import numpy as np
import onnx

from bench.standalone.header import Header

from .narrow import as_written
from .tool import compile_case, execute, ingot

JOB = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)
PARALLEL_FOR = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, JOB, ctypes.c_void_p)
NUMBERS = {"size_t": ctypes.c_size_t, "int64_t": ctypes.c_int64, "uint64_t": ctypes.c_uint64}
serials = itertools.count()


class Threads(ctypes.Structure):
    _fields_ = (("count", ctypes.c_size_t), ("parallel_for", PARALLEL_FOR), ("user_data", ctypes.c_void_p))


@PARALLEL_FOR
def last_job_first(_, jobs, job, job_data):
    """That job steals every share, with the last thread's scratch memory."""
    for index in reversed(range(jobs)):
        job(job_data, index)


class StatusError(Exception):
    def __init__(self, status, text):
        super().__init__(text)
        self.status = status


class Fenced:
    """Bytes at a multiple of 64, full of NaN, between fences that a run must leave alone."""

    def __init__(self, count):
        self.whole = np.full(count + 320, 0xFF, np.uint8)
        self.start = 128 + -self.whole.ctypes.data % 64
        self.bytes = self.whole[self.start : self.start + count]
        self.address = self.whole.ctypes.data + self.start

    def is_intact(self):
        return (self.whole[: self.start] == 0xFF).all() and (
            self.whole[self.start + self.bytes.size :] == 0xFF
        ).all()


def dtype_of(tensor):
    return np.dtype(np.uintp if tensor.dtype == "string" else tensor.dtype)


class Archive:
    def __init__(self, prefix):
        self.header = Header.read(f"{prefix}.h")
        shared = Path(f"{prefix}.{next(serials)}.so").resolve()  # a process opens each path only once
        execute("cc", "-shared", "-nodefaultlibs", "-Wl,--no-undefined,--whole-archive", f"{prefix}.a",
                "-Wl,--no-whole-archive", "-lc", "-o", shared)  # fmt: skip
        self.library = ctypes.CDLL(shared)

    def call(self, name, /, **values):
        """Takes the arguments that the function has. A pointer is an address or an array."""
        parameters = self.header.functions[name]
        function = self.library[f"{self.header.prefix}_{name}"]
        function.restype = ctypes.c_size_t if name == "arena_bytes" else ctypes.c_int
        function.argtypes = [NUMBERS.get(kind, ctypes.c_void_p) for kind in parameters.values()]
        arguments = (values[parameter] for parameter in parameters)
        return function(
            *(value.ctypes.data if isinstance(value, np.ndarray) else value for value in arguments)
        )

    def error(self, status):
        function = self.library[f"{self.header.prefix}_error"]
        function.restype = ctypes.c_char_p
        return function(status).decode()

    def check(self, status):
        if status != 0:
            raise StatusError(status, self.error(status))

    def run(self, inputs, threads=1, capacity=1 << 16, parallel_for=last_job_first, **overrides):
        """`capacity` is in elements for outputs, and eight times that in bytes for the arena."""
        header = self.header
        values = header.sizes(inputs) | {"seed": 0}
        texts = []
        for tensor in header.inputs:
            array = inputs[tensor.name]
            if tensor.dtype == "string":
                texts.append((ctypes.c_char_p * array.size)(*(str(text).encode() for text in array.flat)))
                array = np.frombuffer(texts[-1], np.uintp)
            values[tensor.parameter] = np.ascontiguousarray(array, dtype_of(tensor))
        shapes = {
            t.name: np.int64([size if isinstance(size, int) else -1 for size in t.shape])
            for t in header.outputs
        }
        values |= {f"{tensor.parameter}_shape": shapes[tensor.name] for tensor in header.outputs}
        ranks = {tensor.name: np.int64([len(tensor.shape)]) for tensor in header.outputs}
        values |= {f"{tensor.parameter}_rank": ranks[tensor.name] for tensor in header.outputs}
        if "shapes" in header.functions:
            self.check(self.call("shapes", **values))
        memory = {"arena": Fenced(self.call("arena_bytes", **values, capacity=8 * capacity, threads=threads))}
        for tensor in header.outputs:
            count = capacity if tensor.depends_on_data else int(shapes[tensor.name].prod())
            memory[tensor.parameter] = Fenced(count * dtype_of(tensor).itemsize)
            values[f"{tensor.parameter}_capacity"] = count
        values |= {name: block.address for name, block in memory.items()}
        team = Threads(threads, parallel_for)
        values |= {"arena_bytes": memory["arena"].bytes.size, "threads": ctypes.addressof(team)}
        status = self.call("run" if threads == 1 else "run_parallel", **values | overrides)
        assert all(block.is_intact() for block in memory.values())
        self.shapes = shapes
        self.check(status)
        shapes = {name: shape[shape.size - ranks[name][0] :] for name, shape in shapes.items()}
        return {t.name: output_of(t, memory[t.parameter].bytes, shapes[t.name]) for t in header.outputs}


def output_of(tensor, memory, shape):
    array = memory.view(dtype_of(tensor))[: shape.prod()]
    if tensor.dtype == "string":
        array = np.array([ctypes.string_at(int(address)).decode() for address in array], str)
    return as_written(array.reshape(shape))


def compile_static(case, flags="", prefix="net"):
    onnx.save(case.model, f"{prefix}.onnx")
    ingot(f"compile {prefix}.onnx -o {prefix} --emit static {flags}")
    return Archive(prefix)


def assert_same_bytes(actual, expected):
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        np.testing.assert_array_equal(actual[name], wanted, name, strict=wanted.dtype.kind != "U")
        assert wanted.dtype.kind == "U" or actual[name].tobytes() == wanted.tobytes(), name


def check_static(*cases, flags=""):
    """The archive must give the pair's bytes for each case of one model, on one thread and on three."""
    pair = compile_case(cases[0], flags)
    archive = compile_static(cases[0], flags)
    for case in cases:
        expected = pair.run(case.inputs, "--seed 0")
        for threads in (1, 3):
            assert_same_bytes(archive.run(case.inputs, threads), expected)
    return archive
