"""What a node of each supported operator may have, in each opset that changed that."""

from dataclasses import dataclass
from functools import cache

import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from harness import ingot_json

# Neither ONNX nor ONNX Runtime has a schema for it any more.
WITHOUT_SCHEMA = {"ConstantFill"}


@dataclass(frozen=True)
class Schema:
    name: str
    opset: int
    defaults: dict  # for each attribute; its type is UNDEFINED if it has none
    inputs: list[str]
    outputs: int
    required_attributes: set[str]
    least_inputs: int
    is_variadic: bool

    @property
    def signature(self):
        return self.defaults.keys(), self.inputs, self.outputs

    def allows(self, node):
        names = {attribute.name for attribute in node.attribute}
        fits = len(node.input) <= len(self.inputs) and len(node.output) <= self.outputs
        is_whole = self.required_attributes <= names and len(node.input) >= self.least_inputs
        return is_whole and names <= self.defaults.keys() and (fits or self.is_variadic)


def full_name(domain, name):
    return f"{domain}.{name}" if domain else name


def schema_of(given):
    defaults = {}
    for name, attribute in given.attributes.items():
        defaults[name] = onnx.AttributeProto.FromString(attribute._default_value)
        defaults[name].name = name
    return Schema(
        full_name(given.domain, given.name),
        given.since_version,
        defaults,
        [formal.name for formal in given.inputs],
        len(given.outputs),
        {name for name, attribute in given.attributes.items() if attribute.required},
        given.min_input,
        any(formal.option.name == "Variadic" for formal in [*given.inputs, *given.outputs]),
    )


@cache
def schemas():
    """By the operator's name, oldest first."""
    standard = onnx.defs.get_all_schemas_with_history()
    known = {(given.domain, given.name) for given in standard}
    others = [given for given in get_all_operator_schema() if (given.domain, given.name) not in known]
    names = (name for family in ingot_json("inspect --operators").values() for name in family)
    by_opset = {name: {} for name in names if name not in WITHOUT_SCHEMA}
    for given in sorted(standard + others, key=lambda given: given.since_version):
        if (name := full_name(given.domain, given.name)) in by_opset:
            schema = schema_of(given)
            by_opset[name][schema.opset] = schema
    return {name: without_repeats(list(versions.values())) for name, versions in by_opset.items()}


def without_repeats(versions):
    """Of several in a row with one signature, the newest allows the most types."""
    return [
        schema
        for schema, later in zip(versions, [*versions[1:], None], strict=True)
        if later is None or later.signature != schema.signature
    ]
