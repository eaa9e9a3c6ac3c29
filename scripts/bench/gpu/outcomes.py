"""A plugin that has pytest append each outcome, as a Check, to the file that INGOT_OUTCOMES names."""

import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .cases import Check

STATUSES = {"passed": "right", "failed": "failed", "skipped": "skipped"}
MESSAGE_END = 2000


def abridged(text: str) -> str:
    text = text.strip()
    return text if len(text) <= 2 * MESSAGE_END else f"{text[:MESSAGE_END]}\n...\n{text[-MESSAGE_END:]}"


def checks_in(report: Any) -> Iterator[Check]:
    """A batch of node tests gives one for each."""
    properties = getattr(report, "user_properties", [])
    nodes = [value for key, value in properties if key == "batched_node_test"]
    for node in nodes:
        yield Check(node["name"], "failed" if node["outcome"] == "FAIL" else "right", abridged(node["fault"]))
    if not nodes or (report.failed and not any(node["fault"] for node in nodes)):
        message = ""
        if report.skipped:
            message = report.longrepr[-1].removeprefix("Skipped: ")
        elif report.failed:
            message = abridged(f"{report.longreprtext}\n{report.capstderr}")
        kernels = sorted({value for key, value in properties if key == "sanitized_kernel"})
        yield Check(report.nodeid.removeprefix("tests/e2e/"), STATUSES[report.outcome], message, kernels)


def record(report: Any) -> None:
    if "PYTEST_XDIST_WORKER" not in os.environ:  # a worker's reports come to its controller too
        with Path(os.environ["INGOT_OUTCOMES"]).open("a") as file:
            file.writelines(json.dumps(dataclasses.asdict(check)) + "\n" for check in checks_in(report))


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        record(report)


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        record(report)
