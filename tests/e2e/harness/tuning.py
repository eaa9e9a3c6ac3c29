"""Files of tuning records, and settings at random to fill them with."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from .cases import Case
from .schemas import closed_validator
from .tool import Pair, ingot_json

Json = dict[str, Any]


def best(target: str, key: str, settings: Json) -> Json:
    return {"version": 1, "kind": "best", "target": target, "key": key, "settings": settings}


def write_records(records: list[Json], path: str = "records.jsonl") -> None:
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


def read_records(path: str = "records.jsonl") -> list[Json]:
    """Each must fit the schema."""
    records = [json.loads(line) for line in Path(path).read_text().splitlines()]
    for record in records:
        closed_validator("tuning-record").validate(record)
    return records


def settings_of(tunable: Json) -> Json:
    return {knob["name"]: knob["value"] for knob in tunable["knobs"]}


def some_setting(knob: Json, dice: random.Random) -> int | str:
    """Mostly an option. A count also takes the numbers between those, and a record may hold anything."""
    option: int | str = dice.choice(knob["options"])
    return dice.randint(0, option + 1) if isinstance(option, int) and dice.random() < 0.2 else option


def pairs_at_random(case: Case, flags: str, count: int, seed: int) -> Iterator[Pair]:
    """A walk, since a knob's options depend on the other knobs. Its last step is in records.jsonl."""
    dice = random.Random(seed)
    onnx.save(case.model, "model.onnx")
    report = ingot_json(f"compile model.onnx -o model {flags}")
    settings: dict[str, Json] = {}
    for _ in range(count):
        for tunable in report["tunables"]:
            chosen = settings.setdefault(tunable["key"], {})
            chosen |= {k["name"]: some_setting(k, dice) for k in tunable["knobs"] if dice.random() < 0.7}
        write_records(
            [best(target, *entry) for target in report["target_keys"] for entry in settings.items()]
        )
        report = ingot_json(f"compile model.onnx -o model --tuning-records records.jsonl {flags}")
        assert report["tuning_records"] > 0
        yield Pair("model")
