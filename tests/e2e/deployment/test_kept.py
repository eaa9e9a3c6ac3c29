"""Pairs that earlier compilers wrote still load and run. See kept/README.md."""

import json
import platform
import zipfile
from pathlib import Path

import pytest

from harness import Pair, assert_close, ingot, ingot_json, load_npz

KEPT = Path(__file__).parents[1] / "kept"


def test_every_format_so_far_is_kept():
    for version in range(1, ingot_json("--version")["formats"]["graph"] + 1):
        with zipfile.ZipFile(KEPT / f"format-{version}.zip") as archive:
            graphs = [json.loads(archive.read(name)) for name in archive.namelist() if name.endswith(".json")]
        assert version in {graph["version"] for graph in graphs}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kept pairs are for x86-64")
@pytest.mark.parametrize("path", sorted(KEPT.glob("format-*.zip")), ids=lambda path: path.stem)
def test_a_kept_pair_gives_its_answers(path):
    with zipfile.ZipFile(path) as archive:
        archive.extractall()
    runs = sorted(Path().glob("*/*.inputs.npz"))
    assert runs
    for inputs in runs:
        pair = Pair(f"{inputs.parent}/model")
        expected = load_npz(str(inputs).replace(".inputs.", ".expected."))
        entry = "--entry model" if "entries" in pair.inspect() else ""
        assert_close(pair.run(load_npz(inputs), f"--threads 2 {entry}"), expected, what=str(inputs))
        assert {port["name"] for port in pair.inspect()["outputs"]} == {key.split("/")[0] for key in expected}
        assert "digraph" in ingot(f"inspect {pair.prefix}.json {entry} --dot").stdout
