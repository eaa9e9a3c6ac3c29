#include "compiler/schedule/cpu/microkernels/microkernel.hpp"

#include <algorithm>
#include <array>

#include "compiler/support/error.hpp"
#include "compiler/target/integer_products.hpp"

namespace ingot {
namespace {

/// Cuts each of the `vectors` into as many parts as they are, and joins the parts numbered `part`.
Expr joined_parts(const Exprs& vectors, size_t part) {
  const size_t lanes = vectors[0]->lanes;
  const size_t length = lanes / vectors.size();
  Expr joined = vectors[0];
  for (size_t next = 1; next < vectors.size(); ++next) {
    Exprs numbers;
    for (size_t lane = 0; lane < lanes; ++lane) {
      const size_t source = part * length + lane % length;
      numbers.emplace_back(lane / length == next ? lanes + source : next == 1 ? source : lane);
    }
    joined = pick(joined, vectors[next], numbers);
  }
  return joined;
}

}  // namespace

DType MicroKernel::partner_of(DType other) const {
  if (factors != DType::int8) return factors;
  return is_signed(other) == mixes_signs ? DType::uint8 : DType::int8;
}

Target MicroKernel::seen_by_tiles(Target target) const {
  const int64_t bytes =
      is_float(sums) ? target.lanes * size_of(DType::float32) : integer_register_bytes(target);
  target.lanes = static_cast<int>(bytes / size_of(sums));
  target.registers -= spare_registers;
  // The cost model counts in words of four bytes.
  const int64_t word_size = size_of(sums) / size_of(DType::float32);
  target.l2_bytes /= word_size;
  target.strip_columns /= word_size;
  return target;
}

Expr MicroKernel::broadcast(Expr first, int lanes) const {
  const auto count = static_cast<int>(factors_per_word());
  return count == 1 ? splat(first, lanes) : repeated(vector_at(first, 0, count), lanes * count);
}

const MicroKernel* micro_kernel_for(const Target& target, DType factors) {
  for (const MicroKernel& kernel : micro_kernels()) {
    if (kernel.factors == factors && kernel.rows == 1 && kernel.runs_on(target)) return &kernel;
  }
  return nullptr;
}

Exprs zeroed_sums(Code& code, DType dtype, int lanes, size_t count) {
  Exprs sums(count);
  for (Expr& sum : sums) sum = code.let("sum", splat(cast(dtype, 0), lanes));
  return sums;
}

void emit_step(Code& code, const MicroKernel& kernel, const Exprs& sums, size_t vectors, const Words& left,
               const Words& right) {
  invariant(kernel.rows == 1, "a matrix kernel takes its sums in blocks");
  const size_t rows = sums.size() / vectors;
  Exprs line;
  for (int word = 0; word < kernel.words; ++word) {
    for (size_t vector = 0; vector < vectors; ++vector)
      line.push_back(rows > 1 ? code.let("b", right(vector, word)) : right(vector, word));
  }
  for (size_t row = 0; row < rows; ++row) {
    Exprs words(kernel.words);
    for (int word = 0; word < kernel.words; ++word) words[word] = code.let("a", left(row, word));
    for (size_t vector = 0; vector < vectors; ++vector) {
      const Expr sum = sums[row * vectors + vector];
      Expr total = kernel.saturates ? cast(DType::int16, 0) : sum;
      for (int word = 0; word < kernel.words; ++word)
        total = kernel.multiply_add(words[word], line[word * vectors + vector], total);
      code.assign(sum, kernel.saturates ? add_parts(total, sum) : total);
    }
  }
}

Exprs in_blocks(Code& code, const MicroKernel& kernel, const Exprs& sums, size_t vectors) {
  const size_t rows = sums.size() / vectors;
  Exprs blocks;
  for (size_t first = 0; first < rows; first += kernel.rows) {
    for (size_t vector = 0; vector < vectors; ++vector) {
      Exprs stack;
      for (size_t row = first; row < first + kernel.rows; ++row)
        stack.push_back(sums[std::min(row, rows - 1) * vectors + vector]);
      for (int part = 0; part < kernel.rows; ++part)
        blocks.push_back(code.let("block", joined_parts(stack, part)));
    }
  }
  return blocks;
}

Exprs in_rows(const MicroKernel& kernel, const Exprs& blocks, size_t vectors, size_t rows) {
  Exprs sums;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t vector = 0; vector < vectors; ++vector) {
      const size_t first = (row / kernel.rows * vectors + vector) * kernel.rows;
      sums.push_back(joined_parts(part_of(blocks, first, first + kernel.rows), row % kernel.rows));
    }
  }
  return sums;
}

void emit_matrix_step(Code& code, const MicroKernel& kernel, const Exprs& blocks, size_t rows,
                      const Words& left, const Words& right) {
  const auto length = static_cast<int>(kernel.factors_per_word());
  // The rows are held, since they take fewer registers than the columns.
  Exprs stacks;
  for (size_t first = 0; first < rows; first += kernel.rows) {
    Exprs words;
    for (size_t row = first; row < first + kernel.rows; ++row)
      words.push_back(repeated(vector_at(left(std::min(row, rows - 1), 0), 0, length), length * kernel.rows));
    stacks.push_back(code.let("a", joined_parts(words, 0)));
  }
  const size_t across = blocks.size() / stacks.size();
  for (size_t j = 0; j < across; ++j) {
    const Expr columns = code.let("b", right(j, 0));
    for (size_t i = 0; i < stacks.size(); ++i)
      code.assign(blocks[i * across + j], kernel.multiply_add(stacks[i], columns, blocks[i * across + j]));
  }
}

void emit_paired_step(Code& code, const Exprs& sums, int paired, bool is_negated, const Words& left,
                      const Words& right) {
  const int plain = 1 - paired;
  const std::array c{code.let("b", right(plain, 0)), code.let("b", right(plain, 1))};
  const std::array b{code.let("b", right(paired, 0)), code.let("b", right(paired, 1))};
  for (size_t row = 0; row < sums.size() / 2; ++row) {
    const std::array a{code.let("a", left(row, 0)), code.let("a", left(row, 1))};
    for (const int word : {0, 1})
      code.assign(sums[2 * row + plain], fma(a[word], c[word], sums[2 * row + plain]));
    const Expr sum = sums[2 * row + paired];
    code.assign(sum, is_negated ? fma(b[1] - a[0], a[1] - b[0], sum) : fma(a[0] + b[1], a[1] + b[0], sum));
  }
}

Expr vector_at(Expr place, Expr distance, int64_t lanes) {
  return rebuild(place, {ramp(place[0] + distance, 1, static_cast<int>(lanes)), place[1]});
}

}  // namespace ingot
