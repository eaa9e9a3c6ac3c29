#include "compiler/calibrate/measuring/output_error.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "compiler/support/narrow_types.hpp"

namespace ingot::calibrate {
namespace {

struct Squares {
  double difference = 0;
  double size = 0;
};

/// An infinity or a NaN counts for nothing where both have it, and is infinitely wrong elsewhere.
template <class Read>
Squares squares_of_reals(const Tensor& actual, const Tensor& expected, Read read) {
  Squares squares;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double given = read(actual, i);
    const double wanted = read(expected, i);
    if (std::isfinite(given) && std::isfinite(wanted)) {
      squares.difference += (given - wanted) * (given - wanted);
      squares.size += wanted * wanted;
    } else if (given != wanted && !(std::isnan(given) && std::isnan(wanted))) {
      squares.difference = HUGE_VAL;
    }
  }
  return squares;
}

Squares squares_of(const Tensor& actual, const Tensor& expected) {
  if (expected.dtype() == DType::float32) {
    return squares_of_reals(actual, expected,
                            [](const Tensor& x, int64_t i) { return x.elements<float>().data()[i]; });
  }
  if (is_real(expected.dtype())) return squares_of_reals(actual, expected, std::mem_fn(&Tensor::real_at));
  Squares squares{0, static_cast<double>(expected.size())};
  for (int64_t i = 0; i < expected.size(); ++i) {
    const bool is_same = expected.dtype() == DType::string
                             ? actual.elements<std::string>()[i] == expected.elements<std::string>()[i]
                             : actual.integer_at(i) == expected.integer_at(i);
    squares.difference += is_same ? 0 : 1;
  }
  return squares;
}

/// A value of another shape is all wrong.
Squares squares_of(const NamedValue& actual, const NamedValue& expected) {
  const auto sum = [](const NamedValue& a, const NamedValue& b) {
    Squares total;
    for (size_t i = 0; i < a.tensors.size(); ++i) {
      const Squares part = squares_of(a.tensors[i], b.tensors[i]);
      total = {total.difference + part.difference, total.size + part.size};
    }
    return total;
  };
  if (std::ranges::equal(actual.tensors, expected.tensors, {}, &Tensor::shape, &Tensor::shape))
    return sum(actual, expected);
  const double size = std::max(sum(actual, actual).size, sum(expected, expected).size);
  return {size, size};
}

}  // namespace

OutputError worst_of(const std::vector<OutputError>& outputs) {
  return outputs.empty() ? OutputError() : std::ranges::max(outputs, {}, &OutputError::bound);
}

void OutputErrors::add(const std::vector<NamedValue>& actual, const std::vector<NamedValue>& expected) {
  outputs_.resize(expected.size());
  ++samples_;
  for (size_t i = 0; i < expected.size(); ++i) {
    Sums& sums = outputs_[i];
    sums.output.name = expected[i].name;
    for (const Tensor& tensor : expected[i].tensors) {
      sums.output.is_label = !is_real(tensor.dtype());
      sums.output.elements += tensor.size();
    }
    const auto [d, s] = squares_of(actual[i], expected[i]);
    sums = {sums.output, sums.d + d, sums.s + s, sums.dd + d * d, sums.ds + d * s, sums.ss + s * s};
  }
}

std::vector<OutputError> OutputErrors::all() const {
  constexpr double margin = 3;
  std::vector<OutputError> errors;
  for (const auto& [output, d, s, dd, ds, ss] : outputs_) {
    OutputError& result = errors.emplace_back(output);
    if (d == 0) continue;
    const double ratio = d / s;
    const double spread = std::max(dd - 2 * ratio * ds + ratio * ratio * ss, 0.0);  // of d - ratio s
    const double bound = ratio + margin * std::sqrt(spread * samples_ / std::max(samples_ - 1, 1.0)) / s;
    result.error = output.is_label ? ratio : std::sqrt(ratio);
    result.bound = std::isnan(bound) ? HUGE_VAL : output.is_label ? std::min(bound, 1.0) : std::sqrt(bound);
  }
  return errors;
}

}  // namespace ingot::calibrate
