"""Execution providers. The CPU's is the only one available, as in ONNX Runtime's package for the CPU."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ._devices import CPU_MEMORY, OrtMemoryInfo
from ._enums import OrtDeviceMemoryType, OrtHardwareDeviceType

CPU = "CPUExecutionProvider"
_OTHERS = (
    "Tensorrt CUDA MIGraphX OpenVINO Dnnl VitisAI QNN Nnapi VSINPU Js CoreML Dml Rknpu WebNN WebGpu Xnnpack "
    "CANN Azure"
)

Providers: TypeAlias = Sequence[str | tuple[str, dict[Any, Any]]] | None
ProviderOptions: TypeAlias = Sequence[dict[Any, Any]] | None


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    """The names that ONNX Runtime knows, available or not."""
    return [*(f"{name}ExecutionProvider" for name in _OTHERS.split()), CPU]


def check_providers(providers: Providers, options: ProviderOptions, *, fall_back: bool) -> None:
    """Warns of each provider that is passed over. With `fall_back`, so is a malformed request."""
    try:
        for name in _names(providers, options):
            if name != CPU:
                _warn(f"the provider {name!r} is not in available provider names")
            if name not in get_all_providers() and not fall_back:
                raise RuntimeError(f"there is no provider {name!r}")
    except ValueError as error:
        if not fall_back:
            raise
        _warn(str(error))


def _warn(reason: str) -> None:
    warnings.warn(f"{reason}; Ingot runs the model as {CPU}", stacklevel=4)


def _names(providers: Providers, options: ProviderOptions) -> list[str]:
    if providers is None:
        return []
    if isinstance(providers, str):
        return [providers]
    if not isinstance(providers, Sequence):
        raise ValueError(f"expected a list of providers, given {type(providers).__name__}")
    entries: Sequence[object] = providers
    if options is not None:
        if not isinstance(options, Sequence) or len(options) != len(providers):
            raise ValueError("expected provider_options to be a list with a dict for each provider")
        entries = list(zip(providers, options, strict=True))
    names = []
    for entry in entries:
        match entry:
            case str(name) | tuple((str(name), dict())):
                names.append(name)
            case _:
                raise ValueError(f"expected a provider's name, or that and a dict, given {entry!r}")
    return names


@dataclass(frozen=True)
class OrtHardwareDevice:
    type: OrtHardwareDeviceType = OrtHardwareDeviceType.CPU
    vendor: str = ""
    vendor_id: int = 0
    device_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class OrtEpDevice:
    ep_name: str = CPU
    ep_vendor: str = "Ingot"
    ep_metadata: dict[str, str] = field(default_factory=dict)
    ep_options: dict[str, str] = field(default_factory=dict)
    device: OrtHardwareDevice = field(default_factory=OrtHardwareDevice)

    def memory_info(self, memory_type: OrtDeviceMemoryType, /) -> OrtMemoryInfo:
        return CPU_MEMORY


def get_ep_devices() -> list[OrtEpDevice]:
    return [OrtEpDevice()]
