"""A pair gives a ZipMap's output as a matrix, where ONNX Runtime gives a list with a dict for each row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._extension import extension
from .._tensor_info import Key, TensorInfo


class Zipper:
    def __init__(self, keys: Sequence[Key]) -> None:
        # As in ONNX Runtime, the keys come sorted, and of two equal ones the later counts.
        columns = {key: column for column, key in enumerate(keys)}
        self._keys = dict.fromkeys(sorted(columns))
        order = [columns[key] for key in self._keys]
        self._order = None if order == list(range(len(keys))) else np.array(order)

    def __call__(self, scores: NDArray[Any]) -> list[dict[Key, float]]:
        rows = scores if self._order is None else scores.take(self._order, 1)
        return extension().zip_rows(self._keys, rows)


def zippers_for(outputs: Mapping[str, TensorInfo]) -> dict[str, Zipper]:
    return {name: Zipper(port.keys) for name, port in outputs.items() if port.keys}


def zip_maps(results: dict[str, Any], zippers: Mapping[str, Zipper]) -> dict[str, Any]:
    """Changes `results` in place."""
    for name, zipper in zippers.items():
        if name in results:
            results[name] = zipper(results[name])
    return results
