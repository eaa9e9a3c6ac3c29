import pytest

from harness import ingot
from harness.pipelines import ENTRIES, FLAGS, files, save_models


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """A folder with the ONNX files of a tiny Whisper."""
    folder = tmp_path_factory.mktemp("exported")
    save_models(folder)
    return folder


@pytest.fixture(scope="session")
def whisper(exported):
    """The prefix of its three entries as one pair."""
    ingot(f"compile {files(exported, ENTRIES)} -o {exported}/whisper {FLAGS}")
    return f"{exported}/whisper"
