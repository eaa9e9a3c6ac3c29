from collections.abc import Iterator

import numpy as np

from ..case import Case, op
from ..operands import floats, given


def signals(n: int) -> Iterator[Case]:
    for length in 512, 400, 509:
        yield op("DFT", floats(20 * n, length, 1), None, 1, onesided=1) @ f"{length} real"
    yield op("DFT", floats(20 * n, 512, 2), None, 1, inverse=1) @ "512 inverse"
    yield op("DFT", floats(n, 16384, 2), None, 1) @ "16,384"
    yield op("DFT", floats(n, 128, 128, 2), None, 1) @ "columns"
    for length in 512, 400:
        yield op("STFT", floats(1, 16000 * n, 1), 160, np.hanning(length).astype(np.float32)) @ f"{length}"
    yield from (op(f"{name}Window", given(4096 * n)) for name in ["Blackman", "Hamming", "Hann"])
    yield op("MelWeightMatrix", given(80), given(512 * n), given(16000), given(0.0), given(8000.0))
