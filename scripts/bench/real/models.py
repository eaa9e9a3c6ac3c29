"""The real models' names, and where their exports are kept."""

from pathlib import Path

from .. import catalog

FREE_SUITE = {f"{model.name}-free": model for model in catalog.SETS["suite"]}

NAMES = ["minilm-xenova", "gpt2-cache", "silero-vad", "ssdlite", "piper", "string-embedding", *FREE_SUITE]


def folder_of(name: str) -> Path:
    return catalog.CACHE / "real" / name
