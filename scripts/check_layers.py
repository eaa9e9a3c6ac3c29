"""Checks that each C++ source includes only the folders that lie beneath its own."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def under(top: str, folders: str) -> list[str]:
    return [f"{top}/{folder}".rstrip(".") for folder in folders.split()]


# Each lists its folders from the lowest up. One may include itself and those before it.
COMPILER = under(
    "compiler",
    "support target ir/expr ir/loop ir/graph ir/nest ir/plan safety ops/core ops/quantized ops/nn ops/ml "
    "frontends/kernel_file frontends/onnx passes fusion schedule plan codegen emit driver calibrate tune",
)
RUNTIME = under("runtime", "os plan devices exec")
CLI = under("cli", "output tensors running reports commands .")
PUBLIC = ["runtime/include"]
TEXT_LIBRARY = ["runtime/text"]
STACKS = [PUBLIC + RUNTIME, PUBLIC + TEXT_LIBRARY, PUBLIC + COMPILER + CLI]

# Libraries that only some folders may see.
LIBRARIES = {
    ("onnx/", "google/protobuf/"): ("compiler/frontends/onnx/",),
    ("llvm/", "lld/"): ("compiler/codegen/", "compiler/emit/"),
}


def layer_of(path: str, stack: list[str]) -> int | None:
    return next(
        (layer for layer, folder in enumerate(stack) if path.startswith(folder.rstrip("/") + "/")), None
    )


def faults(source: str) -> Iterator[str]:
    stack = next((stack for stack in STACKS if layer_of(source, stack) is not None), None)
    if stack is None:
        yield "is in no layer"
        return
    for opening, header in re.findall(r'^#include ([<"])([^>"]+)', (ROOT / source).read_text(), re.MULTILINE):
        if opening == '"' and "/" in header:
            own, included = layer_of(source, stack), layer_of(header, stack)
            if own is None or included is None or included > own:
                yield f"may not include {header}"
        for prefixes, folders in LIBRARIES.items():
            if header.startswith(prefixes) and not source.startswith(folders):
                yield f"may not include <{header}>; only {' and '.join(folders)} may"


def main() -> int:
    sources = (path for top in ["cli", "compiler", "runtime"] for path in (ROOT / top).rglob("*.[ch]*"))
    names = sorted(str(path.relative_to(ROOT)) for path in sources if path.suffix in {".cpp", ".hpp", ".h"})
    found = [f"{name}: {fault}" for name in names for fault in faults(name)]
    print(*found, f"{len(names)} files, {len(found)} faults", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
