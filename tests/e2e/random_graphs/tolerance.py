"""How near a random graph's outputs must be to ONNX Runtime's."""

import numpy as np

# The graphs keep values near 1, and so does their rounding error even where an output cancels to nothing.
TOLERANCE = 1e-4


def assert_near(outputs, expected, what=""):
    assert outputs.keys() == expected.keys()
    for name, wanted in expected.items():
        slack = TOLERANCE * max(1, np.sqrt(np.mean(wanted**2)))
        np.testing.assert_allclose(
            outputs[name], wanted, TOLERANCE, slack, err_msg=f"{name} {what}", strict=True
        )
