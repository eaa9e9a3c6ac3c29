// A micro-kernel is the innermost step of a product, as a row of data. The rows are in table.cpp.
//
// A step works on *words*: as many consecutive factors along the depth as fill one sum. It loads a word for
// each column of a tile, broadcasts a word of each row, and adds their products to the sums.
//
// A matrix instruction works on *blocks*: its vector of sums spans several rows, and as many times fewer
// columns. It takes one word of each of those rows and columns, and its words are as many times longer.
#pragma once

#include <span>

#include "compiler/ir/loop/code.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

struct MicroKernel {
  std::string_view name;
  bool (*runs_on)(const Target&) = nullptr;

  DType factors = DType::float32;  ///< of both operands; int8 stands for bytes of either sign
  DType sums = DType::float32;
  bool mixes_signs = false;  ///< whether one operand's bytes are signed and the other's not
  /// Whether a step first sums its products in int16, which is exact only for small enough factors.
  bool saturates = false;

  int rows = 1;             ///< that a vector of sums spans
  int words = 1;            ///< that a step takes of each row and column
  int spare_registers = 0;  ///< that it needs beside the tile's sums and those words
  double cycles = 0.5;      ///< of a step, for each vector of sums
  int multiplications = 1;  ///< among the instructions of those cycles

  /// `sums` plus the products of a word of each operand.
  Expr (*multiply_add)(Expr left, Expr right, Expr sums) = dot;

  [[nodiscard]] int64_t factors_per_word() const { return rows * size_of(sums) / size_of(factors); }
  /// How many products a step adds to each sum.
  [[nodiscard]] int64_t depth() const { return words * factors_per_word(); }
  [[nodiscard]] double cycles_per_product() const { return cycles / static_cast<double>(depth()); }
  /// Its multiplications, as a share of those that float32 would take.
  [[nodiscard]] double needed_share() const { return multiplications / static_cast<double>(depth()); }
  /// The type of one operand's factors, if the other's are of type `other`.
  [[nodiscard]] DType partner_of(DType other) const;
  /// The target with the lanes, registers and caches that this kernel's tiles have.
  [[nodiscard]] Target seen_by_tiles(Target target) const;
  /// The word that starts at `first`, in each of `lanes`. A word of several factors must lie in memory.
  [[nodiscard]] Expr broadcast(Expr first, int lanes) const;
};

std::span<const MicroKernel> micro_kernels();

/// The target's fastest for such factors whose vectors of sums lie in one row, or null.
const MicroKernel* micro_kernel_for(const Target& target, DType factors);

/// `count` variables, each a vector of zeros.
Exprs zeroed_sums(Code& code, DType dtype, int lanes, size_t count);

/// Adds one step to a tile's `sums`, which are variables, `vectors` to a row. `left` gives a word of a row,
/// broadcast, and `right` the words for a vector of columns.
using Words = std::function<Expr(size_t row_or_vector, int word)>;
void emit_step(Code& code, const MicroKernel& kernel, const Exprs& sums, size_t vectors, const Words& left,
               const Words& right);

/// A tile's `sums`, `vectors` to a row, as variables that hold them in a matrix kernel's blocks, and back.
/// The last blocks may reach past the tile's `rows`.
Exprs in_blocks(Code& code, const MicroKernel& kernel, const Exprs& sums, size_t vectors);
Exprs in_rows(const MicroKernel& kernel, const Exprs& blocks, size_t vectors, size_t rows);

/// Adds one step to the `blocks` of a tile of so many `rows`. `left` gives the place of a row's word, and
/// `right` the words for the columns of a block.
void emit_matrix_step(Code& code, const MicroKernel& kernel, const Exprs& blocks, size_t rows,
                      const Words& left, const Words& right);

/// Adds two steps of floats to a tile of two vectors. The `paired` one multiplies once, and so also gains the
/// product of a row's two words and that of a column's; `is_negated` has it lose them instead.
void emit_paired_step(Code& code, const Exprs& sums, int paired, bool is_negated, const Words& left,
                      const Words& right);

/// `sums` plus the int16 `parts` that lie over them.
inline Expr add_parts(Expr parts, Expr sums) { return dot(parts, cast(DType::int16, 1), sums); }

/// `lanes` consecutive elements of a buffer, from `distance` after `place` on.
Expr vector_at(Expr place, Expr distance, int64_t lanes);

}  // namespace ingot
