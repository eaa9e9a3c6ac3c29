// Trims signed weights so that the int16 partial sums of the pmaddubsw micro-kernel cannot overflow.
//
// An int16 takes the products at 0, 1, 4 and 5 of a step, or those at 2, 3, 6 and 7. With factors up to 255
// it is safe if its positive weights add up to 128 at most, and its negative ones likewise. Weights that are
// spread like a bell mostly are. What is over that limit is taken off, and multiplied apart.
#pragma once

#include "compiler/schedule/cpu/matmul/panels.hpp"

namespace ingot {

struct Excess {
  uint16_t k = 0;
  int8_t weight = 0;
};

inline constexpr int64_t most_trimmed_depth = UINT16_MAX;

/// Trims a panel, and gives what it took off each column.
std::vector<std::vector<Excess>> trim(std::vector<int16_t>& panel, int64_t width);

/// The excess of a whole matrix, in batches of one size, so that the loop over them has no branch to guess.
/// A batch lies in one column, and is itself safe to sum in an int16.
struct ExcessBatches {
  explicit ExcessBatches(const ConstantPanels& matrix);

  [[nodiscard]] int64_t count() const { return starts.back(); }
  [[nodiscard]] int64_t words_per_batch() const { return 1 + size + size / 2; }

  int64_t size = 2;
  std::vector<int32_t> starts{0};  ///< the first batch of each panel, and then the end
  /// For each batch: its column in the panel, the k of each weight, and then the weights two to a word.
  std::vector<uint16_t> words;
};

}  // namespace ingot
