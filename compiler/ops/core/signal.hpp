// Fourier transforms, as matrix products, and the tables that go with them. The last axis of a signal holds
// real parts, and imaginary ones if its size is 2. That of a spectrum holds both.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

struct Dft {
  Expr axis;
  Expr length;  ///< to cut or pad the signal to; undefined for its own
  bool is_inverse = false;
  bool is_onesided = false;  ///< the signal is real, and the spectrum only its first half
};
Value dft(Value x, const Dft& how);

/// The spectra [batch, frames, bins, 2] of `x`, which is [batch, samples, parts]. `window` may be undefined.
Value stft(Value x, Expr step, Expr length, Value window, bool is_onesided);

/// a - b cos(angle) + c cos(2 angle), as the angle goes once round in `period` steps.
Value cosine_window(Builder& graph, DType dtype, Expr size, Expr period, double a, double b, double c);

/// Triangular filters [bins, bands], evenly spaced on the mel scale between two scalar frequencies.
Value mel_weights(DType dtype, Expr bands, Expr dft_length, Expr sample_rate, Value low, Value high);

}  // namespace ingot
