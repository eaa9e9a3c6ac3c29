"""Holds every importer against its operator's schemas: it takes all that they allow, and nothing else."""

import copy
from collections import defaultdict
from functools import cache

import onnx
import pytest
from onnx import helper

from harness import compile_case, refused
from harness.sweeps import side_by_side
from operator_schemas.samples import fitted, samples
from operator_schemas.schemas import schemas


def features(node, schema):
    inputs = {name for name, given in zip(schema.inputs, node.input, strict=False) if given}
    return frozenset(inputs | {attribute.name for attribute in node.attribute})


def way_through(node, schema):
    """Importers branch on what a node has, and on its words and flags."""
    choices = ((attribute.name, attribute.s, attribute.i != 0) for attribute in node.attribute)
    return features(node, schema), frozenset(choices), len(node.output)


@cache
def valid_nodes():
    """Each schema, with a model and the position of its node for each way through the importer."""
    found = []
    for name, versions in schemas().items():
        for schema in versions:
            ways = {}
            for sample, position in samples()[name]:
                if case := fitted(sample, position, schema):
                    ways.setdefault(way_through(case.model.graph.node[position], schema), (case, position))
            found.append((schema, list(ways.values())))
    return found


def test_the_samples_have_every_attribute_and_input():
    assert all(schemas().values())
    lacking = {}
    for schema, nodes in valid_nodes():
        seen = set().union(*(features(case.model.graph.node[at], schema) for case, at in nodes))
        unseen = {*schema.defaults, *schema.inputs} - seen
        if unseen or not nodes:
            lacking[schema.name, schema.opset] = unseen
    assert not lacking, str(lacking)


def test_all_that_a_schema_allows_is_taken():
    by_opsets = defaultdict(list)
    for _, nodes in valid_nodes():
        for case, _ in nodes:
            by_opsets[frozenset((opset.domain, opset.version) for opset in case.model.opset_import)].append(
                case
            )
    for cases in by_opsets.values():
        compile_case(side_by_side(cases), "-O0 --target llvm")


def with_attribute(node, schema, model):
    node.attribute.append(helper.make_attribute("surplus", 1))


def with_input(node, schema, model):
    model.graph.input.append(helper.make_tensor_value_info("surplus", onnx.TensorProto.FLOAT, [1]))
    node.input.extend([""] * (len(schema.inputs) - len(node.input)) + ["surplus"])


def with_output(node, schema, model):
    node.output.extend([""] * (schema.outputs - len(node.output)) + ["surplus"])


@pytest.mark.parametrize("add_to", [with_attribute, with_input, with_output])
def test_anything_more_is_refused_by_name(add_to):
    newest = {schema.name: (schema, *nodes[0]) for schema, nodes in valid_nodes()}
    for schema, case, position in newest.values():
        if add_to is with_attribute or not schema.is_variadic:
            model = copy.deepcopy(case.model)
            add_to(model.graph.node[position], schema, model)
            onnx.save(model, "model.onnx")
            refused("compile model.onnx -o model", model.graph.node[position].op_type, '"surplus"')
