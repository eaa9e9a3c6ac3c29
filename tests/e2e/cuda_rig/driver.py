"""The CUDA driver API, as a program with its own memory, kernels and streams uses it."""

import ctypes
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass

import numpy as np

NON_BLOCKING = 1


@dataclass(frozen=True)
class DeviceArray:
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype


class Driver:
    def __init__(self, machine):
        self.library = ctypes.CDLL(machine.driver_library)
        self.call("cuInit", 0)

    def call(self, function, *arguments):
        result = getattr(self.library, function)(*arguments)
        assert result == 0, f"{function} returned {result}"

    def get(self, function, *arguments):
        """For the many functions whose first parameter is their result."""
        result = c_void_p()
        self.call(function, byref(result), *arguments)
        return result

    def in_primary_context(self, device=0):
        self.call("cuCtxPushCurrent_v2", self.get("cuDevicePrimaryCtxRetain", device))
        return self

    def current_context(self):
        return self.get("cuCtxGetCurrent").value

    def stream(self, flags=NON_BLOCKING):
        return self.get("cuStreamCreate", flags)

    def empty(self, like, offset=0):
        start = self.get("cuMemAlloc_v2", c_size_t(offset + like.nbytes)).value
        return DeviceArray(start + offset, like.shape, like.dtype)

    def write(self, destination, array, stream=None):
        source = np.ascontiguousarray(array)
        pointers = c_uint64(destination.address), c_void_p(source.ctypes.data)
        self.call("cuMemcpyHtoDAsync_v2", *pointers, c_size_t(source.nbytes), stream)
        self.call("cuStreamSynchronize", stream)
        return destination

    def upload(self, array, offset=0):
        return self.write(self.empty(array, offset), array)

    def read(self, source, stream=None):
        array = np.empty(source.shape, source.dtype)
        pointers = c_void_p(array.ctypes.data), c_uint64(source.address)
        self.call("cuMemcpyDtoHAsync_v2", *pointers, c_size_t(array.nbytes), stream)
        self.call("cuStreamSynchronize", stream)
        return array

    def kernel(self, ptx, name):
        return self.get(
            "cuModuleGetFunction", self.get("cuModuleLoadDataEx", ptx, 0, None, None), name.encode()
        )

    def launch(self, kernel, threads, *arrays, blocks=1, stream=None):
        addresses = [c_uint64(array.address) for array in arrays]
        parameters = (c_void_p * len(arrays))(*map(ctypes.addressof, addresses))
        self.call("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, None)

    @contextmanager
    def captured(self, stream):
        """Yields the handle of an executable graph, which is filled in at the end."""
        graph, executable = c_void_p(), c_void_p()
        self.call("cuStreamBeginCapture_v2", stream, 0)
        yield executable
        self.call("cuStreamEndCapture", stream, byref(graph))
        self.call("cuGraphInstantiateWithFlags", byref(executable), graph, c_uint64(0))

    # Only the double has what follows.

    def count(self, counter):
        """Of an entry point by name, or of "allocations", "copies" or "waits"."""
        return self.library.cuda_double_count(counter.encode())

    @contextmanager
    def counting(self, *counters):
        """Yields a dictionary that gets the increase of each counter at the end."""
        before, increases = {counter: self.count(counter) for counter in counters}, {}
        yield increases
        increases |= {counter: self.count(counter) - before[counter] for counter in counters}

    def live_objects(self):
        return self.library.cuda_double_live_objects()

    def fail(self, counter, n, result):
        """Makes the n-th occurrence from now fail."""
        self.library.cuda_double_fail(counter.encode(), c_int(n), result)
