"""The runtime declares the driver's API itself. Where the toolkit is installed, its cuda.h is the judge."""

import re
from pathlib import Path

import pytest

from harness import ROOT, execute

HEADER = ROOT / "runtime" / "devices" / "cuda" / "driver.hpp"

PRELUDE = f"""
#include <cuda.h>
#include <type_traits>
#include "{HEADER}"
using namespace ingot::runtime::cuda;
struct Drivers : Driver, NewDriver {{}};

// Integers and enumerations must have one size, and pointers must point to such. A void* may be any pointer.
template <typename Ours, typename Theirs>
constexpr bool agree() {{
  if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>) {{
    return std::is_void_v<Ours> && (std::is_void_v<Theirs> || std::is_class_v<Theirs>);
  }} else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {{
    return agree<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  }} else {{
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }}
}}

template <typename Owner, typename... Ours, typename... Theirs>
constexpr bool same_signature(Driver::Function<Ours...> Owner::*, CUresult (*)(Theirs...)) {{
  return (agree<Ours, Theirs>() && ...);
}}
"""

ENUM_PREFIXES = {
    "DeviceAttribute": "CU_DEVICE_ATTRIBUTE_",
    "FunctionAttribute": "CU_FUNC_ATTRIBUTE_",
    "PointerAttribute": "CU_POINTER_ATTRIBUTE_",
    "JitOption": "CU_JIT_",
}

FIELDS = {
    "LaunchAttribute, value": "CUlaunchAttribute, value",
    "LaunchConfig, block": "CUlaunchConfig, blockDimX",
    "LaunchConfig, shared_bytes": "CUlaunchConfig, sharedMemBytes",
    "LaunchConfig, stream": "CUlaunchConfig, hStream",
    "LaunchConfig, attributes": "CUlaunchConfig, attrs",
    "LaunchConfig, attribute_count": "CUlaunchConfig, numAttrs",
}

# Drivers before CUDA 12.8 lack its _v2, which has the same signature.
SUPERSEDED = {"cuEventElapsedTime"}


@pytest.fixture
def include(ptxas):
    return Path(ptxas).resolve().parents[1] / "include"


def functions():
    found = re.findall(r'(\w+)\{\s*library,\s*"(\w+)"', HEADER.read_text())
    assert len(found) == HEADER.read_text().count('"cu')
    return found


def constants():
    text = HEADER.read_text()
    for enum, body in re.findall(r"enum class (\w+) : int \{(.*?)\}", text, re.DOTALL):
        yield from (
            (f"{enum}::{name}", ENUM_PREFIXES[enum] + name.upper()) for name in re.findall(r"(\w+) =", body)
        )
    for name in re.findall(r"^constexpr \w+ (\w+) =", text, re.MULTILINE):
        yield name, ("CUDA_" if name.startswith("error_") else "CU_") + name.upper()


def test_signatures_and_constants_agree(include):
    claims = [f"same_signature(&Drivers::{member}, {symbol})" for member, symbol in functions()]
    claims += [f"static_cast<int>({ours}) == {theirs}" for ours, theirs in constants()]
    claims += [f"offsetof({ours}) == offsetof({theirs})" for ours, theirs in FIELDS.items()]
    claims += ["sizeof(LaunchAttribute) == sizeof(CUlaunchAttribute)"]
    source = PRELUDE + "".join(f"static_assert({claim});\n" for claim in claims)
    folders = [f"-I{folder}" for folder in (ROOT, ROOT / "runtime" / "include", include)]
    execute("c++", "-std=c++20", "-fsyntax-only", *folders, "-xc++", "-", input=source)


def test_no_symbol_is_an_old_version(include):
    """cuMemAlloc, for one, still takes sizes of 32 bits; cuda.h renames it to cuMemAlloc_v2."""
    renamed = re.findall(r"#define (cu\w+) +\S*_v\d", (include / "cuda.h").read_text())
    assert {symbol for _, symbol in functions()} & set(renamed) <= SUPERSEDED
