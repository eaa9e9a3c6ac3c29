"""The samples of `calibration`, as the files that the command takes."""

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ._errors import CompileUsageError, ModelRefusedError
from ._options import FilePath

Samples: TypeAlias = FilePath | Iterable[FilePath | Mapping[str, Any]]

_SUFFIXES = {".npz", ".npy", ".pb", ".csv", ".tsv"}


def as_paths(samples: Any, new_folder: Callable[[], Path]) -> Any:
    """Writes each dict of arrays to a file. The options' checks deal with anything else."""
    if isinstance(samples, Mapping):
        raise CompileUsageError(
            "calibration: expected several samples, given one dict", "pass a list of dicts"
        )
    if isinstance(samples, str | bytes | os.PathLike) or not isinstance(samples, Iterable):
        return samples
    paths, folder = [], None
    for number, sample in enumerate(samples):
        if not isinstance(sample, Mapping):
            paths.append(sample)
            continue
        if folder is None:
            paths.append(folder := new_folder())
        _save(folder / f"calibration[{number}].npz", sample)
    return paths


def _save(path: Path, sample: Mapping[str, Any]) -> None:
    """np.savez would take some names for its own arguments."""
    import numpy as np  # which nothing else in compiling needs

    with zipfile.ZipFile(path, "w") as archive:
        for name, value in sample.items():
            array = np.asarray(value)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array.astype(str) if array.dtype == object else array)


def files_in(paths: Iterable[str]) -> Iterator[str]:
    """As the command finds them."""
    for path in map(Path, paths):
        if not path.is_dir():
            yield str(path)
            continue
        files = [file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES and file.name[0] != "."]
        if not files:
            raise ModelRefusedError(f"the folder {path} has no samples")
        yield from sorted(map(str, files))
