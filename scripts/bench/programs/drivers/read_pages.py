"""RapidOCR finds and reads the lines of each page."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from rapidocr import RapidOCR

engine = RapidOCR()
pages: list[Any] = [engine(page) for page in sorted(Path(sys.argv[1]).glob("*.png"))]
np.savez(
    sys.argv[2],
    texts=[text for page in pages for text in page.txts],
    scores=[score for page in pages for score in page.scores],
    boxes=np.concatenate([page.boxes for page in pages]),
)
