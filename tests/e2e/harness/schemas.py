"""The schemas under schemas/, and which of them describes a command's report."""

import functools
import json
from pathlib import Path

try:
    import jsonschema_rs
except ModuleNotFoundError:  # scripts/check_gpu runs some of the tests with what a machine has
    jsonschema_rs = None

SCHEMAS = Path(__file__).resolve().parents[3] / "schemas"


def read_schema(name, object_hook=None):
    return json.loads((SCHEMAS / f"{name}.schema.json").read_text(), object_hook=object_hook)


@functools.cache
def validator(name):
    return jsonschema_rs.Draft202012Validator(read_schema(name))


@functools.cache
def closed_validator(name):
    """A report's schema admits the fields of later releases, but must name every field of this one."""

    def close(node):
        return {"additionalProperties": False} | node if "properties" in node else node

    return jsonschema_rs.Draft202012Validator(read_schema(name, close))


def check_report(words, report):
    name = words[0].removeprefix("--")
    if name == "cache":
        name += "-list" if "list" in words else "-clear"
    if name == "inspect":
        if "--operators" in words:
            name += "-operators"
        elif "--dot" in words or "--svg" in words:
            name += "-drawing"
        else:
            name += "-pair" if "target" in report else "-model"
    closed_validator(name).validate(report)
