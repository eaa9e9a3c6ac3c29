"""The schemas themselves, and --version. The harness holds every report that a test asks for against them."""

import json
import re
from pathlib import Path

import jsonschema_rs
import pytest

from harness import ROOT, ingot, ingot_json, refused
from harness.schemas import SCHEMAS, check_report, read_schema, validator

NAMES = sorted(path.name.removesuffix(".schema.json") for path in SCHEMAS.glob("*.schema.json"))


def test_each_is_a_schema():
    for name in NAMES:
        jsonschema_rs.meta.validate(read_schema(name))


def test_reports_may_grow_but_not_unannounced():
    for name in set(NAMES) - {"graph", "config"}:
        assert '"additionalProperties": false' not in json.dumps(read_schema(name)), name
    report = ingot_json("--version") | {"added_later": 1}
    validator("version").validate(report)
    with pytest.raises(jsonschema_rs.ValidationError, match="added_later"):
        check_report(["--version"], report)


def test_the_version_is_that_of_each_format(compiled):
    report = ingot_json("--version")
    graph = json.loads(Path("model.json").read_text())
    header = (ROOT / "runtime" / "include" / "ingot" / "ingot.h").read_text()
    assert report["formats"] == {
        "graph": max(read_schema("graph")["properties"]["version"]["enum"]),
        "abi": int(re.search(r"#define INGOT_ABI_VERSION (\d+)", header)[1]),
        "choices": read_schema("choices")["properties"]["version"]["const"],
        "config": read_schema("config")["properties"]["version"]["const"],
        "reports": int(read_schema("version")["title"].split()[-1]),
        "records": read_schema("tuning-record")["properties"]["version"]["const"],
    }
    assert graph["version"] == 1  # the oldest that will do
    assert graph["producer"] == f"ingot {report['version']}"
    formats = ", ".join(f"{name} {number}" for name, number in report["formats"].items())
    assert ingot("--version").stdout == f"{graph['producer']}\nformats: {formats}\n"
    refused("--json inspect model.json", "--version", status=2)
