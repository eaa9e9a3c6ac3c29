"""A fresh Python environment with Ingot and the programs, but without ONNX Runtime."""

import sys
import sysconfig
from pathlib import Path

import numpy as np

from ..contestants import ContestantError, execute


def lend_packages(python: Path, withheld: str) -> None:
    """Links our packages into a virtual environment, behind its own, except those named `withheld`*.

    Installing them would copy gigabytes of PyTorch, and bring ONNX Runtime along. Install nothing there
    afterwards: to upgrade a package, pip would delete our files through the links."""
    site = Path(execute(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    links = site / "lent-packages"
    links.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith((withheld, "ingot")):
            (links / entry.name).symlink_to(entry)
    (site / "lent-packages.pth").write_text(f"{links}\n")


def requirement(origin: str) -> str:
    """What pip calls the compiler's package in a folder of wheels or at a git URL."""
    if "://" in origin:
        return f"git+{origin.removeprefix('git+').partition('#')[0]}#subdirectory=compiler"
    wheels = list(Path(origin).glob("ingot_compiler-*.whl"))
    if len(wheels) != 1:
        raise ContestantError(f"{origin} is neither a URL nor a folder with one wheel of the compiler")
    return str(wheels[0].absolute())


def install(origin: str, folder: Path) -> Path:
    """Returns the new environment's Python."""
    packages = [requirement(origin), f"numpy=={np.__version__}"]
    python = folder / "bin" / "python"
    execute(sys.executable, "-m", "venv", folder)
    execute(python, "-I", "-m", "pip", "install", *packages)
    lend_packages(python, withheld="onnxruntime")
    return python
