"""`compile --tuning-records`"""

import json
import re
from pathlib import Path

import pytest

from harness import Case, assert_close, graph, ingot, ingot_json, normal, reference, weights
from harness.tool import Pair
from harness.tuning import Json, best, read_records, settings_of, write_records
from kept import tuned

COMPILE = "compile model.onnx -o model"
TUNED = f"{COMPILE} --tuning-records records.jsonl"


def product(rest: str = "y = Relu(p)", rows: int = 23) -> Case:
    return graph(f"p = MatMul(x, w)  {rest}", x=normal(rows, 37), w=weights(37, 67))


def product_in(report: Json) -> Json:
    [tunable] = (tunable for tunable in report["tunables"] if tunable["kernel"] == "matmul")
    return dict(tunable)


def pair_bytes() -> tuple[bytes, bytes]:
    return Path("model.so").read_bytes(), Path("model.json").read_bytes()


@pytest.fixture
def record() -> Json:
    """For the product's second tile, in records.jsonl. The model is compiled without it."""
    product().save()
    report = ingot_json(COMPILE)
    [tile] = (knob for knob in product_in(report)["knobs"] if knob["name"] == "tile")
    record = best(report["target_keys"][0], product_in(report)["key"], {"tile": tile["options"][1]})
    write_records([record])
    return record


def test_records_change_the_pair_in_the_same_way_each_time(record: Json) -> None:
    untuned = pair_bytes()
    assert ingot(TUNED).stdout.endswith(", 1 tuning record\n")
    first = pair_bytes()
    assert first != untuned
    write_records(
        [record | {"settings": {"task_rows": 1}}, record, record | {"kind": "trial", "settings": {}}]
    )
    ingot(TUNED)
    assert pair_bytes() == first

    write_records([record | {"settings": {}}], "later.jsonl")
    ingot(f"{TUNED} --tuning-records later.jsonl")
    assert pair_bytes() == untuned


def test_a_record_carries_over_to_another_model_with_that_product(record: Json) -> None:
    other = product("t = Tanh(p)  y = Add(t, p)")
    other.save()
    assert settings_of(product_in(ingot_json(TUNED)))["tile"] == record["settings"]["tile"]
    assert_close(Pair("model").run(other.inputs), reference(other))
    ingot("verify model.onnx --tuning-records records.jsonl")


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"target": "riscv64"}, "1 tuning record for another target not applied\n +theirs: riscv64"),
        ({"version": 2}, "records.jsonl: 1 record of version 2 not applied"),
        ({"key": "matmul of old"}, "no tuning record is for a kernel of this model"),
        ({"settings": {"tile": "0x0", "unknown": -1}}, "settings that its kernel does not take"),
    ],
    ids=["target", "version", "key", "settings"],
)
def test_what_is_not_applied_is_reported(record: Json, change: Json, warning: str) -> None:
    untuned = pair_bytes()
    write_records([record | change])
    assert re.search(warning, ingot(TUNED).stderr)
    assert pair_bytes() == untuned


def test_a_torn_last_line_is_skipped(record: Json) -> None:
    Path("records.jsonl").write_text(f"{json.dumps(record)}\n{json.dumps(record)[:-9]}")
    process = ingot(TUNED)
    assert "records.jsonl:2: the line is torn" in process.stderr
    assert "1 tuning record" in process.stdout


def test_a_config_names_records_and_the_depfile_lists_them(record: Json) -> None:
    Path("options").mkdir()
    Path("records.jsonl").rename("options/records.jsonl")
    Path("options/config.json").write_text(json.dumps({"tuning-records": ["records.jsonl"]}))
    assert ingot_json(f"{COMPILE} --config options/config.json --depfile model.d")["tuning_records"] == 1
    assert "options/records.jsonl" in Path("model.d").read_text()


@pytest.mark.parametrize("target", tuned.TARGETS)
def test_kept_records_still_apply(target: str) -> None:
    tuned.model().save()
    process = ingot(f"{COMPILE} --json --target '{target}' --tuning-records", tuned.RECORDS)
    report = json.loads(process.stdout)
    kept = [
        record for record in read_records(str(tuned.RECORDS)) if record["target"] in report["target_keys"]
    ]
    assert report["tuning_records"] == len(kept) > 0
    assert "does not take" not in process.stderr
