"""What a model's file says about itself."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from ._abi import IngotMetadata, IngotText, decode


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """Bytes that are not UTF-8 are kept as surrogates: `text.encode(errors="surrogateescape")` has them."""

    producer_name: str
    producer_version: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    model_version: int
    properties: Mapping[str, str]
    """ONNX's metadata_props, in their order."""


def read_metadata(metadata: IngotMetadata) -> Metadata:
    properties = metadata.properties[: metadata.property_count]
    return Metadata(
        producer_name=_text(metadata.producer_name),
        producer_version=_text(metadata.producer_version),
        domain=_text(metadata.domain),
        description=_text(metadata.description),
        graph_name=_text(metadata.graph_name),
        graph_description=_text(metadata.graph_description),
        model_version=metadata.model_version,
        properties=MappingProxyType({_text(entry.key): _text(entry.value) for entry in properties}),
    )


def _text(text: IngotText) -> str:
    return decode(ctypes.string_at(text.data, text.size))
