"""Runs the same code on ONNX Runtime and on ingot.onnxruntime, and compares what happens."""

import importlib

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot.onnxruntime

from .cases import parsed

ADD = """(float[n, 2] x, float[2] w) => (float[n, 2] y, float[n, 2] z) <float[2] w = {1, 2}>
    { y = Add(x, w)  z = Neg(x) }"""
X = np.arange(6, dtype=np.float32).reshape(3, 2)
X.flags.writeable = False


def model(text):
    return parsed(f"test {text}").model


def serialized(text):
    return (model(text) if isinstance(text, str) else text).SerializeToString()


def identity(value_type):
    return f"({value_type} x) => ({value_type} y) {{ y = Identity(x) }}"


def session(text=ADD, *arguments, ort=ingot.onnxruntime, **keywords):
    return ort.InferenceSession(serialized(text), *arguments, **keywords)


def save(text=ADD, path="model.onnx"):
    onnx.save(model(text), path)
    return path


def errors_of(ort):
    return importlib.import_module(f"{ort.__name__}.capi.onnxruntime_pybind11_state")


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    else:
        assert ours == theirs


def same_result(action):
    """`action` takes the module."""
    ours = action(ingot.onnxruntime)
    assert_same(ours, action(onnxruntime))
    return ours


def same_error(action, name, match=None):
    """Both raise the exception of that name, which is their own or Python's."""
    for ort in (onnxruntime, ingot.onnxruntime):
        kind = getattr(errors_of(ort), name, None) or getattr(importlib.import_module("builtins"), name)
        with pytest.raises(kind, match=match if ort is ingot.onnxruntime else None):
            action(ort)
