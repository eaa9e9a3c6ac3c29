"""What the environment says about the compile cache. cli/commands/cache_folder.cpp finds the same folder."""

import functools
import itertools
import os
import pwd
import re
from contextlib import suppress
from pathlib import Path

from ._errors import CompileUsageError

_DEFAULT_SIZE = 10 << 30
# What the compiler's choices depend on, as x86-64 and then as AArch64 name it.
_CPU_FIELDS = (
    b"vendor_id",
    b"cpu family",
    b"model\t",
    b"flags",
    b"CPU implementer",
    b"CPU part",
    b"Features",
)


def cache_folder() -> str | None:
    """As the XDG Base Directory Specification has it: an empty or relative XDG_CACHE_HOME is ignored."""
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not base.startswith("/"):
        with suppress(KeyError):  # a container's user may be in no list
            base = f"{os.environ.get('HOME') or pwd.getpwuid(os.geteuid()).pw_dir}/.cache"
    return f"{base.rstrip('/')}/ingot/compiled" if base.startswith("/") else None


def size_limit() -> int:
    text = os.environ.get("INGOT_CACHE_SIZE")
    if not text:
        return _DEFAULT_SIZE
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?(?:([KMGT])I?)?B?", text.strip().upper())
    if match is None:
        raise CompileUsageError(
            f"INGOT_CACHE_SIZE is {text!r}, which is not a size", "write it as 500M or 20G"
        )
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


def default_target() -> str:
    return os.environ.get("INGOT_CACHE_TARGET") or "llvm"


def depends_on_host(target: str) -> bool:
    """Whether the compiler fills this target in from the CPU that it runs on."""
    kind, *words = target.split() or [""]
    settings = dict(word.partition("=")[::2] for word in words)
    cpus = settings.get("-mcpu", "")
    return "native" in cpus.split(",") or (kind == "llvm" and not cpus and not settings.get("-mtriple"))


@functools.cache
def host_cpu() -> str:
    """Its model and its features. Without /proc there are none, and the runtime's own check must do."""
    with suppress(OSError), Path("/proc/cpuinfo").open("rb", buffering=1024) as file:
        first_cpu = itertools.takewhile(bytes.strip, file)
        return b"".join(line for line in first_cpu if line.startswith(_CPU_FIELDS)).decode()
    return ""
