"""Writes what run.c and race.c need to call a standalone model, and reads what run.c gives."""

from pathlib import Path

import numpy as np

from ..tensors import Tensors
from .header import Header

SOURCES = Path(__file__).parent
INNER_CAPACITY = 1 << 20  # bytes, for each inner tensor whose size depends on data

CALL = """\
#include "{name}"

enum {{ INPUTS = {inputs}, TENSORS = {tensors} }};
static const struct {{ size_t bytes; int rank; int64_t shape[{rank}]; }} ports[] = {{{ports}}};

static size_t model_arena_bytes(size_t threads) {{ return {arena_bytes}; }}
static const char* model_error(int status) {{ return {prefix}_error(status); }}
static int call_model(const IngotThreads* threads, void* arena, size_t arena_bytes, void** tensors) {{
  return threads->count == 1 ? {run} : {run_parallel};
}}
"""


def write_call(path: Path, inputs: Tensors, outputs: Tensors) -> None:
    """Puts call.h and inputs.bin beside the header. `outputs` give only their types and shapes."""
    header = Header.read(path)
    given = [inputs[tensor.name] for tensor in header.inputs]
    arrays = given + [outputs[tensor.name] for tensor in header.outputs]
    values = {name: str(size) for name, size in header.sizes(inputs).items()}
    values |= {"seed": "0", "capacity": str(INNER_CAPACITY)}
    for tensor in header.outputs:
        array = outputs[tensor.name]
        values[f"{tensor.parameter}_capacity"] = str(array.size)
        values[f"{tensor.parameter}_shape"] = f"(int64_t[{len(tensor.shape)}]){{0}}"
        values[f"{tensor.parameter}_rank"] = "NULL"
    values |= {t.parameter: f"tensors[{i}]" for i, t in enumerate(header.inputs + header.outputs)}

    def call(function: str) -> str:
        arguments = (values.get(parameter, parameter) for parameter in header.functions[function])
        return f"{header.prefix}_{function}({', '.join(arguments)})"

    text = CALL.format(
        name=path.name,
        prefix=header.prefix,
        inputs=len(given),
        tensors=len(arrays),
        rank=max(1, *(array.ndim for array in arrays)),
        ports=", ".join(
            f"{{{a.nbytes}, {a.ndim}, {{{', '.join(map(str, a.shape or [0]))}}}}}" for a in arrays
        ),
        **{function: call(function) for function in ("arena_bytes", "run", "run_parallel")},
    )
    path.with_name("call.h").write_text(text)
    path.with_name("inputs.bin").write_bytes(b"".join(array.tobytes() for array in given))


def read_outputs(path: Path, like: Tensors) -> Tensors:
    """From the outputs.bin beside the header."""
    with path.with_name("outputs.bin").open("rb") as file:
        models = ((tensor.name, like[tensor.name]) for tensor in Header.read(path).outputs)
        return {name: np.fromfile(file, a.dtype, a.size).reshape(a.shape) for name, a in models}
