"""docs/reference/operators.md ends with the table that the importer prints."""

from harness import ROOT, ingot, ingot_json, refused


def test_the_documented_table_is_current():
    table = ingot("inspect --operators").stdout
    page = (ROOT / "docs/reference/operators.md").read_text()
    assert page[page.index("| Family |") :] == table, "run scripts/update_operators"


def test_each_operator_is_listed_once():
    names = [name for family in ingot_json("inspect --operators").values() for name in family]
    assert {"Conv", "Loop", "com.microsoft.FastGelu"} <= set(names)
    assert len(names) == len(set(names))


def test_inspect_takes_a_file_or_the_flag():
    refused("inspect", "file", status=2)
    refused("inspect model.onnx --operators", "--operators", status=2)
