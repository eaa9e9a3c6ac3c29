"""Reads a standalone model's C header, so that one driver can call any model."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

TENSOR = r'/\* (Input|Output) (".*"): (\w+)\[(.*)\](.*)\*/\n#define (\w+)_RANK'
FUNCTION = r"^(?:int|size_t) (\w+)\((.*?)\);"
PARAMETER = r"(.*) (\w+)(\[\d+\])?"


@dataclass(frozen=True)
class Tensor:
    name: str  # the model's own
    parameter: str
    dtype: str
    shape: list[int | str]  # a string is a parameter's name, or "?"
    depends_on_data: bool


@dataclass(frozen=True)
class Header:
    prefix: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    functions: dict[str, dict[str, str]]  # by their names after the prefix: each parameter's C type

    @classmethod
    def read(cls, path: str | Path) -> Self:
        text = Path(path).read_text()
        prefix = re.findall(r"(\w+)_error\(int status\);", text)[0]
        tensors: dict[str, list[Tensor]] = {"Input": [], "Output": []}
        for role, literal, dtype, sizes, remark, macro in re.findall(TENSOR, text):
            name = ast.literal_eval(f"b{literal}").decode()
            shape = [int(size) if size.isdigit() else size for size in sizes.split(", ") if size]
            tensors[role].append(
                Tensor(name, macro[len(prefix) + 1 :].lower(), dtype, shape, "data" in remark)
            )
        functions = {}
        for name, parameters in re.findall(FUNCTION, text, re.MULTILINE | re.DOTALL):
            parts = (re.findall(PARAMETER, parameter.strip())[0] for parameter in parameters.split(","))
            functions[name[len(prefix) + 1 :]] = {
                word: kind + "*" * bool(array) for kind, word, array in parts
            }
        return cls(prefix, tensors["Input"], tensors["Output"], functions)

    def sizes(self, inputs: Mapping[str, NDArray[Any]]) -> dict[str, int]:
        """The free sizes of a call, by their parameters."""
        return {
            size: given
            for tensor in self.inputs
            for size, given in zip(tensor.shape, inputs[tensor.name].shape, strict=True)
            if isinstance(size, str)
        }
