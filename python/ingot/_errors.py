"""An exception for each IngotStatus that these calls can return."""


class Error(Exception):
    """The base of Ingot's exceptions. A Context stays usable after any of them."""


class InvalidArgumentError(Error, ValueError):
    """A wrong tensor, name or option."""


class InvalidArtifactError(Error):
    """A missing, damaged or mismatched file."""


class UnsupportedMachineError(Error):
    """The pair was compiled for another architecture, CPU or device."""


class RunFailedError(Error):
    """The model rejected its data, or an external function failed."""


class OutOfMemoryError(Error, MemoryError):
    """The runtime could not allocate host or device memory, or would pass the Context's `memory_limit`."""


class CancelledError(Error):
    """The run was stopped by its Cancellation."""


class InternalError(Error):
    """A bug in Ingot."""


class DeviceError(Error):
    """A GPU's driver reported a failure."""


ERROR_OF_STATUS: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: InvalidArtifactError,
    3: UnsupportedMachineError,
    4: RunFailedError,
    5: OutOfMemoryError,
    6: InternalError,
    7: DeviceError,
    8: CancelledError,
}
