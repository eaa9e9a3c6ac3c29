"""Many small cases in one model, since a compile costs far more than a node."""

import itertools
from dataclasses import replace

import onnx
from onnx import compose, helper
from onnx.reference import ReferenceEvaluator

from .cases import Case


def combinations(**choices):
    """Every way to pick one of each keyword's choices, as keywords."""
    return [dict(zip(choices, picked, strict=True)) for picked in itertools.product(*choices.values())]


def side_by_side(cases):
    """One case that holds them all, with "3." before each name of the fourth. Their opsets must agree."""
    cases = list(cases)
    merged, inputs = onnx.GraphProto(name="test"), {}
    for number, case in enumerate(cases):
        part = compose.add_prefix_graph(case.model.graph, f"{number}.")
        for value in [*part.input, *part.output]:
            for dim in value.type.tensor_type.shape.dim:
                if dim.dim_param:
                    dim.dim_param = f"{dim.dim_param}_{number}"
        merged.MergeFrom(part)
        inputs |= {f"{number}.{name}": array for name, array in case.inputs.items()}
    opsets = {(opset.domain, opset.version) for case in cases for opset in case.model.opset_import}
    imports = [helper.make_opsetid(*opset) for opset in sorted(opsets)]
    return Case(
        helper.make_model(merged, opset_imports=imports, ir_version=cases[0].model.ir_version), inputs
    )


def at_opset(version, case):
    """For an opset that is newer than the installed `onnx` package."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    model.opset_import[0].version = version
    return replace(case, model=model)


def evaluated(case):
    """The outputs of ONNX's own evaluator, for what ONNX Runtime lacks."""
    evaluator = ReferenceEvaluator(case.model)
    return dict(zip(evaluator.output_names, evaluator.run(None, case.inputs), strict=True))
