"""The names of models on a benchmark's command line."""

from argparse import ArgumentParser
from collections.abc import Container, Iterable


def require_known(parser: ArgumentParser, names: Iterable[str], models: Container[str]) -> None:
    if unknown := [name for name in names if name not in models]:
        parser.error(f"no model is named {', '.join(unknown)}; --help lists them")
