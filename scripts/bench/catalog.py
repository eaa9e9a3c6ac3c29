"""Which models the benchmark knows, and where their exports are kept."""

import os
import shutil
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot" / "models"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A folder to fill. It gets its name last, so an interrupted export is never taken for a finished one."""
    staging = folder.with_name(f"{folder.name}.partial")
    staging.mkdir(parents=True, exist_ok=True)
    yield staging
    shutil.rmtree(folder, ignore_errors=True)
    staging.rename(folder)


class Source(Enum):
    TORCHSCRIPT = auto()  # PyTorch's older exporter
    DYNAMO = auto()  # PyTorch's newer exporter
    HUB = auto()  # an ONNX file as published on huggingface.co
    LLAMA_INT4 = auto()  # the first layers of a Llama on the hub, in ONNX Runtime's operators and 4 bits


@dataclass(frozen=True)
class Model:
    name: str
    source: Source
    origin: str  # a key of architectures.BUILDERS, or a repository on the hub
    batch: int = 1
    dims: Mapping[str, int] = field(default_factory=dict)  # free dimensions that every engine may fix
    in_mean: bool = True

    @property
    def folder(self) -> Path:
        return CACHE / self.name

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def file_mib(self) -> float:
        """With the weights that lie beside the file."""
        return sum(path.stat().st_size for path in self.folder.glob(f"{self.onnx.name}*")) / 2**20

    @property
    def inputs(self) -> Path:
        return self.folder / "inputs.npz"


RESNET18 = Model("resnet18", Source.TORCHSCRIPT, "resnet18")
MOBILENETV2 = Model("mobilenetv2", Source.DYNAMO, "mobilenetv2")
MINILM = Model("minilm", Source.TORCHSCRIPT, "minilm")
PUBLISHED_MINILM = Model(
    "minilm-xenova", Source.HUB, "Xenova/all-MiniLM-L6-v2", dims={"batch_size": 1, "sequence_length": 128}
)
PADDED_MINILM = Model("minilm-padded", Source.TORCHSCRIPT, "pooled-minilm", batch=16)
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

SETS = {
    "suite": [
        RESNET18,
        # The newer exporter of torch 2.10 mixes up two of this model's folded biases.
        Model("resnet50", Source.TORCHSCRIPT, "resnet50"),
        MOBILENETV2,
        Model("efficientnet-b0", Source.TORCHSCRIPT, "efficientnet-b0"),
        Model("vit-b16", Source.DYNAMO, "vit-b16"),
        MINILM,
        Model("bert-base", Source.DYNAMO, "bert-base"),
        Model("gpt2", Source.DYNAMO, "gpt2"),
        Model("whisper-tiny", Source.TORCHSCRIPT, "whisper-tiny"),
        Model("lstm", Source.TORCHSCRIPT, "lstm"),
        Model("mlp", Source.TORCHSCRIPT, "mlp", in_mean=False),  # it shows the cost of a call
    ],
    "field": [
        Model("pythia-4k", Source.DYNAMO, "pythia"),
        Model("smollm2-int4-4k", Source.LLAMA_INT4, SMOLLM2),
        Model("modernbert", Source.TORCHSCRIPT, "modernbert"),
        PADDED_MINILM,
        Model("deeplabv3", Source.TORCHSCRIPT, "deeplabv3"),
        Model("r3d-18", Source.TORCHSCRIPT, "r3d-18"),
        Model("resnet1d", Source.DYNAMO, "resnet1d"),
        Model("hifigan", Source.TORCHSCRIPT, "hifigan"),
        Model("vae-decoder", Source.DYNAMO, "vae-decoder"),
    ],
    "conformance": [
        Model("resnet18-timm", Source.TORCHSCRIPT, "resnet18-timm"),
        PUBLISHED_MINILM,
        RESNET18,
        Model("resnet18-dynamo", Source.DYNAMO, "resnet18"),
        MOBILENETV2,
        Model("mobilenetv2-torchscript", Source.TORCHSCRIPT, "mobilenetv2"),
        MINILM,
        Model("minilm-dynamo", Source.DYNAMO, "minilm"),
    ],
    "batch8": [
        Model("resnet50-batch8", Source.TORCHSCRIPT, "resnet50", batch=8),
        Model("minilm-batch8", Source.TORCHSCRIPT, "minilm", batch=8),
    ],
    "free-shapes": [
        PUBLISHED_MINILM,
        Model("minilm-xenova-free", Source.HUB, PUBLISHED_MINILM.origin),
    ],
    "unseen": [
        Model("densenet121", Source.TORCHSCRIPT, "densenet121"),
        Model("convnext-tiny", Source.DYNAMO, "convnext-tiny"),
        Model("regnet-y-800mf", Source.TORCHSCRIPT, "regnet-y-800mf"),
        Model("distilbert", Source.TORCHSCRIPT, "distilbert"),
        Model("unet", Source.DYNAMO, "unet"),
    ],
}

MODELS = {model.name: model for models in SETS.values() for model in models}

# Every word that selects models on the command line.
SELECTIONS = {"all": list(MODELS.values())} | SETS | {name: [model] for name, model in MODELS.items()}


def require_selections(parser: ArgumentParser, words: Iterable[str]) -> None:
    if unknown := [word for word in words if word not in SELECTIONS]:
        parser.error(f"no model or set is named {', '.join(unknown)}; scripts/benchmark --help lists them")


def select(words: Iterable[str]) -> list[Model]:
    """The models that the words name, in order and without repeats."""
    return list({model.name: model for word in words for model in SELECTIONS[word]}.values())
