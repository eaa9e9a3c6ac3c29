"""The cases. A family takes a factor `n`, and the work of each case is in proportion to it."""

from ..case import Family
from .attention import attention, recurrent
from .classical import classical_models, maps, preprocessing, trees
from .control_flow import control_flow, sequences
from .elementwise import arithmetic, conversions, functions, generators
from .images import sampling, windows
from .movement import indexing, movement
from .products import convolutions, products
from .quantized import quantized, quantized_products
from .reductions import normalizations, reductions
from .selection import scans, selection
from .signals import signals
from .text import text

FAMILIES: list[Family] = [
    *(functions, arithmetic, conversions, generators, reductions, normalizations, scans, selection),
    *(movement, indexing, windows, sampling, products, convolutions, quantized, quantized_products),
    *(attention, recurrent, control_flow, sequences, signals, text),
    *(preprocessing, classical_models, trees, maps),
]
