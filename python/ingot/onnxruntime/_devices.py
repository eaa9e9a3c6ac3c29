"""Devices and kinds of memory. Programs may describe any of them, and tensors live only in the CPU's."""

from dataclasses import dataclass

from ._enums import (
    OrtAllocatorType,
    OrtDeviceMemoryType,
    OrtDeviceVendorId,
    OrtMemoryInfoDeviceType,
    OrtMemType,
)

_DEVICES = {
    "cpu": (OrtMemoryInfoDeviceType.CPU, OrtDeviceVendorId.NONE),
    "gpu": (OrtMemoryInfoDeviceType.GPU, OrtDeviceVendorId.NONE),
    "webgpu": (OrtMemoryInfoDeviceType.GPU, OrtDeviceVendorId.NONE),
    "cuda": (OrtMemoryInfoDeviceType.GPU, OrtDeviceVendorId.NVIDIA),
    "dml": (OrtMemoryInfoDeviceType.GPU, OrtDeviceVendorId.MICROSOFT),
    "npu": (OrtMemoryInfoDeviceType.NPU, OrtDeviceVendorId.NONE),
    "cann": (OrtMemoryInfoDeviceType.NPU, OrtDeviceVendorId.HUAWEI),
}


def get_ort_device_type(device_type: str) -> int:
    if device_type not in _DEVICES:
        raise ValueError(f"expected one of the devices {', '.join(_DEVICES)}, given {device_type!r}")
    return int(_DEVICES[device_type][0])


def require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise RuntimeError(f"this session runs on the CPU, and cannot use memory of {device_type!r}")


class OrtDevice:
    def __init__(self, device_type: int, memory_type: int, *ids: int) -> None:
        """`ids` is the device's number, after the vendor's if there are two."""
        self._type, self._memory_type = device_type, memory_type
        self._vendor, self._id = (0, *ids)[-2:]

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        device_type = get_ort_device_type(ort_device_name)
        vendor = vendor_id if vendor_id >= 0 else _DEVICES[ort_device_name][1]
        return OrtDevice(device_type, OrtDevice.default_memory(), int(vendor), device_id)

    @staticmethod
    def cpu() -> int:
        return get_ort_device_type("cpu")

    @staticmethod
    def cuda() -> int:
        return get_ort_device_type("cuda")

    @staticmethod
    def default_memory() -> int:
        return int(OrtDeviceMemoryType.DEFAULT)

    def device_id(self) -> int:
        return self._id

    def device_type(self) -> int:
        return self._type

    def device_vendor_id(self) -> int:
        return self._vendor

    def device_mem_type(self) -> int:
        return self._memory_type


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType
    device_mem_type: OrtDeviceMemoryType = OrtDeviceMemoryType.DEFAULT
    device_vendor_id: int = 0

    @staticmethod
    def create_v2(
        name: str,
        device_type: OrtMemoryInfoDeviceType,
        vendor_id: int,
        device_id: int,
        device_mem_type: OrtDeviceMemoryType,
        alignment: int,
        allocator_type: OrtAllocatorType,
        /,
    ) -> "OrtMemoryInfo":
        return OrtMemoryInfo(name, allocator_type, device_id, OrtMemType.DEFAULT, device_mem_type, vendor_id)


CPU_MEMORY = OrtMemoryInfo("Cpu", OrtAllocatorType.ORT_DEVICE_ALLOCATOR, 0, OrtMemType.DEFAULT)


class OrtArenaCfg:
    """Settings for ONNX Runtime's allocator. They are kept, and tune nothing here."""

    def __init__(
        self,
        max_mem: int | dict[str, int],
        arena_extend_strategy: int = -1,
        initial_chunk_size_bytes: int = -1,
        max_dead_bytes_per_chunk: int = -1,
        /,
    ) -> None:
        self.max_mem = 0
        self.arena_extend_strategy = arena_extend_strategy
        self.initial_chunk_size_bytes = initial_chunk_size_bytes
        self.max_dead_bytes_per_chunk = max_dead_bytes_per_chunk
        self.initial_growth_chunk_size_bytes = self.max_power_of_two_extend_bytes = -1
        for key, value in (max_mem if isinstance(max_mem, dict) else {"max_mem": max_mem}).items():
            if key not in vars(self):
                raise RuntimeError(f"an OrtArenaCfg has no setting {key!r}")
            setattr(self, key, value)
