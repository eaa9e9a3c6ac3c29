import tempfile

import pytest

from harness.cache import Compiler
from ingot.compiler import _cache


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The cache's folder, which does not exist yet. TMPDIR is tmp/."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(_cache, "_spare_folders", {})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    monkeypatch.delenv("INGOT_CACHE_SIZE", raising=False)
    monkeypatch.delenv("INGOT_CACHE_TARGET", raising=False)
    return tmp_path / "xdg" / "ingot" / "compiled"


@pytest.fixture(autouse=True)
def compiler(tmp_path_factory, monkeypatch):
    watched = Compiler(tmp_path_factory.mktemp("compiler"))
    monkeypatch.setenv("INGOT_COMPILER", str(watched.path))
    return watched
