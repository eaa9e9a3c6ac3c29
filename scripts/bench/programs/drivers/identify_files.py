"""Magika tells the type of each file from its content."""

import sys
from pathlib import Path

import numpy as np
from magika import Magika

results = Magika().identify_paths(sorted(Path(sys.argv[1]).iterdir()))
np.savez(
    sys.argv[2],
    labels=[str(result.output.label) for result in results],
    scores=[result.score for result in results],
)
