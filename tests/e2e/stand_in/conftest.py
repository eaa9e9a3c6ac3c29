import os

import pytest

from harness import INGOT, ROOT
from ingot.onnxruntime._environment import defaults


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    """These tests share a compile cache, which is not the user's."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "stand-in-cache"))
    monkeypatch.setenv("INGOT_COMPILER", str(INGOT))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"), prepend=os.pathsep)
    monkeypatch.delenv("INGOT_CACHE_TARGET", raising=False)
    monkeypatch.setattr(defaults, "seed", None)
    monkeypatch.setattr(defaults, "threads", 0)
