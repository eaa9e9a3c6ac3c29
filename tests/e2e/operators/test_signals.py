"""Fourier transforms, against NumPy's in float64, and windows."""

import numpy as np
import pytest

from harness import check, constant, normal, op
from harness.sweeps import at_opset, side_by_side


def complex_of(x):
    return x[..., 0].astype(np.float64) + (1j * x[..., 1] if x.shape[-1] == 2 else 0)


def pairs_of(z):
    return np.stack([z.real, z.imag] if np.iscomplexobj(z) else [z], -1).astype(np.float32)


TRANSFORMS = {
    "fft": (2, {}),
    "ifft": (2, {"inverse": 1}),
    "rfft": (1, {"onesided": 1}),
    "irfft": (2, {"inverse": 1, "onesided": 1}),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_dft_lengths(name):
    """Cut and padded; a prime, and lengths that are split once and twice."""
    parts, attributes = TRANSFORMS[name]
    sizes = [(7, 7), (7, 4), (7, 10), (131, 131), (300, 400), (20000, 32768)]
    signals = [(normal(2, size, 3, parts), length) for size, length in sizes]
    cases = [op("DFT", x, length, 1, **attributes) for x, length in signals]
    spectra = [getattr(np.fft, name)(complex_of(x), length, 1) for x, length in signals]
    check(side_by_side(cases), expected={f"{n}.y0": pairs_of(z) for n, z in enumerate(spectra)}, free=[7])


@pytest.mark.parametrize("axis", [0, -2])
def test_dft_axis_and_length_at_run_time(axis):
    x = normal(5, 3, 6, 2)
    expected = pairs_of(np.fft.fft(complex_of(x), 9, axis % 4))
    check(op("DFT", x, np.array(9), np.array(axis)), expected={"y0": expected}, bind=True)


def test_stft():
    x, window = normal(2, 1000, 1), normal(400)
    frames = np.lib.stride_tricks.sliding_window_view(complex_of(x), 400, 1)[:, ::160]
    cases = [
        op("STFT", x, 160, constant(window)),
        op("STFT", x, np.array(160), None, np.array(400), onesided=0),
    ]
    expected = {"0.y0": pairs_of(np.fft.rfft(frames * window)), "1.y0": pairs_of(np.fft.fft(frames))}
    check(side_by_side(cases), expected=expected, free=[1000])


def test_windows():
    names = ["HannWindow", "HammingWindow", "BlackmanWindow"]
    check(
        side_by_side(op(name, np.array(13), periodic=periodic) for name in names for periodic in [0, 1]),
        bind=True,
    )


def test_hamming_window_has_other_coefficients_from_opset_29():
    check(
        at_opset(29, op("HammingWindow", 13, periodic=0)), expected={"y0": np.hamming(13).astype(np.float32)}
    )


def test_mel_weight_matrix():
    check(
        op("MelWeightMatrix", np.array(40), np.array(400), np.array(16000), np.float32(20), np.float32(7600)),
        bind=True,
    )
