"""Runs clang-tidy on the translation units that read any of the given files, and remembers which passed.

A pass is remembered under a hash of all that could change it: the tool, its settings, the unit's flags,
and the content of every file that the unit reads. The checkout's path is left out, so clones share a cache.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
DATABASE = BUILD / "tidy" / "compile_commands.json"
JOBS = len(os.sched_getaffinity(0))
# The flags are the compiler's, and Clang need not know all of GCC's.
TIDY = ["clang-tidy-19", "--quiet", f"-p={DATABASE.parent}", "--extra-arg=-Wno-unknown-warning-option"]


@dataclass(frozen=True)
class Unit:
    source: Path
    command: str
    reads: frozenset[Path]  # the source and every header; empty when it could not be preprocessed


def write_database() -> None:
    """The build's, without its precompiled headers: they are GCC's, and would hide a missing include."""
    entries = json.loads((BUILD / DATABASE.name).read_text())
    for entry in entries:
        entry["command"] = re.sub(r' -Winvalid-pch -include .*?cmake_pch\.hxx"?', "", entry["command"])
    DATABASE.parent.mkdir(exist_ok=True)
    DATABASE.write_text(json.dumps([entry for entry in entries if "cmake_pch" not in entry["file"]]))


def find_units() -> list[Unit]:
    scan = ["clang-scan-deps-19", f"--compilation-database={DATABASE}", "-j", str(JOBS)]
    rules = subprocess.run(scan, stdout=subprocess.PIPE, text=True, check=False).stdout
    reads = {}
    for rule in rules.replace("\\\n", " ").splitlines():
        _target, *paths = shlex.split(rule) if "\\" in rule else rule.split()
        reads[resolved(paths[0])] = frozenset(map(resolved, paths))
    commands = {resolved(entry["file"]): entry["command"] for entry in json.loads(DATABASE.read_text())}
    return [Unit(source, command, reads.get(source, frozenset())) for source, command in commands.items()]


@functools.cache
def resolved(path: str) -> Path:
    return (BUILD / path).resolve()


def portable(text: str) -> str:
    return text.replace(str(ROOT), "")


@functools.cache
def fingerprint(path: Path) -> str:
    return f"{portable(str(path))} {hashlib.sha256(path.read_bytes()).hexdigest()}"


def cache_key(unit: Unit, version: str) -> str:
    settings = [path for folder in unit.source.parents if (path := folder / ".clang-tidy").exists()]
    facts = [version, portable(" ".join(TIDY)), portable(unit.command)]
    facts += sorted(map(fingerprint, [*unit.reads, *settings]))
    return hashlib.sha256("\n".join(facts).encode()).hexdigest()


def tidy(unit: Unit, stamp: Path) -> bool:
    start = time.perf_counter()
    process = subprocess.run([*TIDY, unit.source], capture_output=True, text=True, check=False)
    passed = process.returncode == 0
    line = f"{time.perf_counter() - start:5.1f} s  {os.path.relpath(unit.source, ROOT)}\n"
    print(line if passed else line + (process.stdout or process.stderr), end="", flush=True)
    if passed and unit.reads:
        stamp.touch()
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    write_database()
    files = {file.resolve() for file in arguments.files}
    units = [unit for unit in find_units() if unit.reads & files or not unit.reads]
    version = subprocess.check_output([TIDY[0], "--version"], text=True)
    stamps = {unit: arguments.cache / cache_key(unit, version) for unit in units}
    stale = {unit: stamp for unit, stamp in stamps.items() if not stamp.exists()}
    with ThreadPoolExecutor(JOBS) as pool:
        failures = list(pool.map(tidy, stale, stale.values())).count(False)
    print(f"{len(units)} translation units: {len(units) - len(stale)} cached, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
