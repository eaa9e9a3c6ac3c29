"""Hooks that count the node tests' outcomes at the end of a run."""

from collections import Counter


def pytest_addoption(parser):
    parser.addoption(
        "--count-onnxruntime", action="store_true", help="count ONNX Runtime's node test passes too"
    )
    parser.addoption(
        "--all-node-tests",
        action="store_true",
        help="run all node tests on each target, not a share",
    )


def pytest_terminal_summary(terminalreporter):
    reports = [*terminalreporter.stats.get("passed", []), *terminalreporter.stats.get("failed", [])]
    for kind, where in [("node_test", ""), ("batched_node_test", " in batches")]:
        if tests := [value for report in reports for key, value in report.user_properties if key == kind]:
            terminalreporter.section(f"ONNX's node tests{where}")
            summarize(terminalreporter, tests)


def summarize(terminalreporter, tests):
    for outcome, count in Counter(test["outcome"] for test in tests).most_common():
        terminalreporter.line(f"{count:5}  {outcome}")

    counted = [test for test in tests if test["is_comparable"]]
    ours = Counter(test["outcome"] for test in counted)
    terminalreporter.line(f"Of {len(counted)} deterministic, undisputed tests on plain tensor types:")
    terminalreporter.line(f"{ours['pass']:5}  pass in Ingot, and {ours['pass with --bind']} more with --bind")
    if any("onnxruntime_passes" in test for test in counted):
        terminalreporter.line(
            f"{sum(test['onnxruntime_passes'] for test in counted):5}  pass in ONNX Runtime"
        )
