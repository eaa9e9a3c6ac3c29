"""The wheels of this checkout, and environments to install them in."""

import fcntl
import os
import shutil
import sys
import venv
from pathlib import Path

import pytest

from .tool import INGOT, ROOT, execute

# As the run began: a test may move XDG_CACHE_HOME, where the tools and pip's downloads are.
TOOLS_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    """The folder of both wheels. The first test process to ask makes it, and the others wait."""
    if not shutil.which("dpkg-query"):
        pytest.skip("the wheels are made of Debian's packages")
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    folder = shared / "wheels"
    with (shared / "wheels.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not any(folder.glob("*.whl")):
            execute(ROOT / "scripts/wheels", folder, env=TOOLS_ENVIRONMENT | {"INGOT": str(INGOT)})
    return folder


def pip_install(scripts, *arguments):
    """Installs into the environment whose bin/ is `scripts`."""
    pip = [sys.executable, "-m", "pip", "--python", scripts / "python"]
    execute(*pip, "install", "--no-compile", *arguments, env=TOOLS_ENVIRONMENT)


def fresh_environment(folder, *pip_arguments):
    """Makes a virtual environment that has only what the arguments install, and returns its bin/."""
    venv.create(folder, symlinks=True)
    scripts = Path(folder).resolve() / "bin"
    pip_install(scripts, *pip_arguments)
    return scripts
