// How a layer is quantized, as plain data. A product x W becomes
//
//     round((x * gains) H) . round(H (W / gains) / n)  +  offsets
//
// which without the roundings is the same product. The gains move the range of each channel between x and W,
// and the Hadamard matrix H, of size n, spreads what outliers remain.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "compiler/passes/quantize/products.hpp"

namespace ingot {

enum class Precision : uint8_t {
  unchanged,
  int4_weights,
  int8_weights,
  int8,   ///< weights and activations
  int16,  ///< activations, as two bytes that the int8 weights multiply in turn
};

constexpr bool rounds_activations(Precision precision) { return precision >= Precision::int8; }

/// The codes that a weight may get.
struct Grid {
  float lowest = 0;
  float highest = 0;
  int64_t block = 0;  ///< so many steps of a column share a scale and a zero point
  bool is_symmetric = false;

  [[nodiscard]] int64_t blocks(int64_t depth) const { return (depth + block - 1) / block; }
  [[nodiscard]] float middle() const { return (lowest + highest) / 2; }
  [[nodiscard]] float nearest(float real, float inverse_scale, float zero) const {
    return whole(std::clamp(real * inverse_scale + zero, lowest, highest));
  }
  /// Of a small number. Unlike std::rint, it vectorizes on any CPU.
  static float whole(float real) { return real + 0x1.8p23F - 0x1.8p23F; }
};
Grid grid_of(Precision precision, int64_t depth);

/// What becomes of a layer's input before it is multiplied.
struct InputCoding {
  struct Range {
    float step = 1;
    uint8_t zero_point = 0;
  };

  std::vector<float> gains;    ///< for each channel, or empty
  int64_t rotation = 1;        ///< the size of H
  std::optional<Range> range;  ///< without one, each run scales each row or image to its largest element
  bool is_unsigned = false;    ///< of such a row

  /// So many of the columns that go with it, before rounding.
  [[nodiscard]] std::vector<float> weights(const WeightMatrix& matrix, int64_t first, int64_t count) const;
};

/// Of one matrix. All is in the order of its columns.
struct Rounding {
  uint64_t digest = 0;        ///< see WeightMatrix
  std::vector<float> scales;  ///< for each block
  std::vector<uint8_t> zeros;
  std::vector<uint8_t> nudges;  ///< how far each code lies from the nearest, modulo 256; or empty
  std::vector<float> offsets;   ///< that undo the mean error of each result; or empty
};

/// For the products that share an input or their weights.
struct LayerChoice {
  Precision precision = Precision::unchanged;
  InputCoding input;
  std::vector<std::shared_ptr<const Rounding>> matrices;
};

/// Calls `work` for bands of the matrix's columns, on all cores. No band spans two groups.
void for_each_band(const WeightMatrix& matrix, const std::function<void(int64_t first, int64_t count)>& work);

/// Refuses a choice that was made for another shape.
void require_fit(const WeightMatrix& matrix, const LayerChoice& choice, const Rounding& rounding);

/// A code for each weight, as uint8 [columns, depth].
Tensor codes_of(const WeightMatrix& matrix, const LayerChoice& choice, const Rounding& rounding);

}  // namespace ingot
