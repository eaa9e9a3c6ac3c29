"""Which programs the benchmark knows, and where their inputs are kept."""

from dataclasses import dataclass
from pathlib import Path

from .. import catalog, tensors


@dataclass(frozen=True)
class Program:
    name: str
    script: str  # in drivers/
    tolerance: float = tensors.TOLERANCE  # for its floats; texts and integers must be equal
    in_mean: bool = True

    @property
    def driver(self) -> Path:
        return Path(__file__).with_name("drivers") / self.script

    @property
    def inputs(self) -> Path:
        return catalog.CACHE / "programs" / self.name


PROGRAMS = {
    program.name: program
    for program in [
        Program("rapidocr", "read_pages.py"),
        Program("magika", "identify_files.py"),
        Program("silero-vad", "find_speech.py"),
        # A waveform magnifies rounding: ONNX Runtime's optimization levels differ among themselves by 5e-5.
        Program("piper", "speak.py", tolerance=1e-3),
        Program("optimum-minilm", "embed.py"),
        Program("optimum-whisper", "transcribe.py"),
        Program("mlp", "call_mlp.py", in_mean=False),
    ]
}
