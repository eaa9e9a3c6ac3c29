"""Ingot's C ABI, with tensors that are NumPy arrays or lie in device memory."""

import enum
from ctypes import c_int64, c_void_p, sizeof

import numpy as np

from ingot._abi import CPU, CUDA, DLTensor, IngotModelOptions, IngotRunOptions, library

from .driver import DeviceArray

Status = enum.IntEnum(
    "Status",
    "INVALID_ARGUMENT INVALID_ARTIFACT UNSUPPORTED_MACHINE RUN_FAILED "
    "OUT_OF_MEMORY INTERNAL_ERROR DEVICE_ERROR",
)


class IngotError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status.name}: {message}")
        self.status = status


def call(function, *arguments):
    if status := getattr(library(), function)(*arguments):
        raise IngotError(Status(status), library().ingot_last_error().decode())


class Tensor(DLTensor):
    @staticmethod
    def of(array, device=None):
        """`device` is a label other than the true one."""
        if isinstance(array, Tensor):
            return array
        data, kind = (array.address, CUDA) if isinstance(array, DeviceArray) else (array.ctypes.data, CPU)
        code = {"i": 0, "u": 1, "f": 2, "b": 6}[array.dtype.kind]
        shape = (c_int64 * len(array.shape))(*array.shape)
        return Tensor(data, device or (kind, 0), len(shape), (code, 8 * array.dtype.itemsize, 1), shape)

    def on_device(self, dtype):
        assert self.device.type == CUDA
        return DeviceArray(self.data + self.byte_offset, tuple(self.shape[: self.ndim]), np.dtype(dtype))


class Model:
    """A Model and its Contexts, which a `with` statement releases. Runs take `context`."""

    def __init__(self, pair, device=(0, 0), device_context=None, contexts=1):
        model, self.contexts = c_void_p(), [c_void_p() for _ in range(contexts)]
        self.context = self.contexts[0]
        options = IngotModelOptions(sizeof(IngotModelOptions), device, device_context)
        call("ingot_model_load", pair.prefix.encode(), options, model)
        try:
            for context in self.contexts:
                call("ingot_context_create", model, None, context)
        finally:
            library().ingot_model_release(model)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.release()

    def release(self):
        for context in self.contexts:
            library().ingot_context_release(context)

    def run(self, inputs, outputs, stream=None, profile=False):
        """Returns the outputs as the runtime left them."""
        inputs, outputs = ((Tensor * len(arrays))(*map(Tensor.of, arrays)) for arrays in (inputs, outputs))
        options = IngotRunOptions(sizeof(IngotRunOptions), stream, profile)
        call("ingot_context_run", self.context, inputs, len(inputs), outputs, len(outputs), options)
        return outputs

    def wait(self):
        call("ingot_context_wait", self.context)

    def release_arena(self):
        call("ingot_context_release_arena", self.context)
