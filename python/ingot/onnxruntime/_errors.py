"""ONNX Runtime's exception types. As there, they have no common base but Exception."""

# ruff: noqa: N818

from .._errors import CancelledError, Error, InvalidArgumentError, OutOfMemoryError, RunFailedError


class Fail(Exception):
    """Any failure that has no type of its own."""


class InvalidArgument(Exception):
    """A wrong name, type or shape."""


class NoSuchFile(Exception):
    """The model's file does not exist."""


class InvalidProtobuf(Exception):
    """The file or the bytes are not an ONNX model."""


class InvalidGraph(Exception):
    """The model breaks ONNX's rules."""


class NotImplemented(Exception):
    """The model or an option needs something that the engine lacks."""


class RuntimeException(Exception):
    """An operator failed."""


class ModelLoadCanceled(Exception):
    """The options' `set_load_cancellation_flag` stopped the load."""


# Programs import and catch these, and Ingot has no cause to raise them.
class DeviceReset(Exception): ...


class EngineError(Exception): ...


class EPFail(Exception): ...


class ModelLoaded(Exception): ...


class ModelRequiresCompilation(Exception): ...


class NoModel(Exception): ...


class NotFound(Exception): ...


# Which type ONNX Runtime raises for a bad model or bad data depends on the operator, and on which of its
# checks comes first. So these are each of those types, and a handler for any one of them still works.
class Refused(Fail, InvalidGraph, InvalidArgument, NotImplemented):
    """Ingot cannot compile the model, or cannot honour an option."""


class RunFailed(Fail, InvalidArgument, RuntimeException):
    """The model rejected its data, or ran out of memory."""


def run_error(error: Error) -> Exception:
    """What a session raises for an error of the runtime."""
    if isinstance(error, InvalidArgumentError):
        return InvalidArgument(str(error))
    if isinstance(error, RunFailedError | OutOfMemoryError):
        return RunFailed(str(error))
    if isinstance(error, CancelledError):
        return Fail("the run was cancelled, because its RunOptions has terminate set")
    return Fail(str(error))
