"""Answers `import onnxruntime` with ingot.onnxruntime.

Every child process runs this file as it starts, outside of the package. So it imports only what is quick, and
nothing of Ingot until the program asks for ONNX Runtime.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from importlib.metadata import Distribution, DistributionFinder
    from types import ModuleType

# ruff: noqa: PTH118, PTH120

THEIRS, OURS = "onnxruntime", "ingot.onnxruntime"
# ONNX Runtime's packages of plain Python. They run any model through `onnxruntime`, and so on Ingot.
_TOOLS = ("backend", "datasets", "quantization", "tools", "transformers")


class Finder:
    """On sys.meta_path. Each module has both names, and is loaded once."""

    stands_in_for = THEIRS  # marks it, since a child process may have this class twice

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        root = next((root for root in (THEIRS, OURS) if f"{name}.".startswith(f"{root}.")), None)
        if root is None or (folder := _our_folder()) is None:
            return None
        inner = name.removeprefix(root)
        parts = inner.split(".")[1:]
        is_tool = bool(parts) and parts[0] in _TOOLS
        if is_tool and (tools := _their_folders()):
            if root == OURS:
                return ModuleSpec(name, _Alias(THEIRS + inner))  # type: ignore[arg-type]
            return PathFinder.find_spec(name, tools if len(parts) == 1 else path)
        if root == OURS and not is_tool:
            return None

        ours = PathFinder.find_spec(OURS + inner, path if parts else [os.path.dirname(folder)])
        if ours is None and is_tool:
            raise ModuleNotFoundError(
                f"{THEIRS + inner} is a tool of ONNX Runtime's, and Ingot stands in only for its inference\n"
                "hint: install onnxruntime too; its tools then import, and models still run on Ingot",
                name=THEIRS + inner,
            )
        if ours is None or root == OURS:
            return None
        spec = ModuleSpec(name, _Alias(OURS + inner), origin=ours.origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = ours.submodule_search_locations
        return spec

    def find_distributions(self, context: DistributionFinder.Context) -> Iterator[Distribution]:
        """Only when asked by name, so that pip and its kin still list what is installed."""
        if (context.name or "").lower() != THEIRS or _our_folder() is None:
            return
        from importlib.metadata import Distribution
        from pathlib import Path

        version = importlib.import_module(OURS).__version__
        files = {"METADATA": f"Metadata-Version: 2.1\nName: {THEIRS}\nVersion: {version}\n"}

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                return files.get(filename)

            def locate_file(self, path: str | os.PathLike[str]) -> Path:
                return Path(__file__).parents[1] / path

        yield StandIn()


class _Alias:
    """Loads a module by putting another in its place."""

    def __init__(self, target: str) -> None:
        self._target = target

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._target)


def add_finder() -> None:
    if not any(getattr(finder, "stands_in_for", None) == THEIRS for finder in sys.meta_path):
        sys.meta_path.insert(0, Finder())


def _our_folder() -> str | None:
    """None in a child that is the Python of another environment, which then keeps its own ONNX Runtime."""
    ingot = importlib.util.find_spec("ingot")
    folders = (os.path.join(folder, THEIRS) for folder in (ingot and ingot.submodule_search_locations) or ())
    return next(filter(os.path.isdir, folders), None)


def _their_folders() -> list[str]:
    """Where the real package is installed, if it is."""
    spec = PathFinder.find_spec(THEIRS)
    return list(spec.submodule_search_locations or ()) if spec and spec.origin else []
