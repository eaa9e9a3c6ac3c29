"""An archive gives the very bytes that the pair does.

For a long run: INGOT_EVERY=1 INGOT_SEEDS=0:300 pytest tests/e2e/standalone/test_same_bytes.py
"""

import os

import pytest

from harness.standalone import check_static
from node_suite.data import NAMES, NodeTest, suits_standalone
from node_suite.exceptions import REFUSED, entry_for
from random_graphs import random_graph

EVERY = int(os.environ.get("INGOT_EVERY", "48"))
SEEDS = range(*map(int, os.environ.get("INGOT_SEEDS", "102:108").split(":")))
SAMPLE = [name for name in NAMES[::EVERY] if not entry_for(name, REFUSED) and suits_standalone(name)]


@pytest.mark.parametrize("name", SAMPLE)
def test_node(name):
    check_static(NodeTest.named(name).case())


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed):
    check_static(*random_graph(seed).cases())
