#include "compiler/schedule/cpu/microkernels/microkernel.hpp"

#include <array>

#include "compiler/target/integer_products.hpp"

namespace ingot {

DType MicroKernel::partner_of(DType other) const {
  if (factors != DType::int8) return factors;
  return is_signed(other) == mixes_signs ? DType::uint8 : DType::int8;
}

Target MicroKernel::seen_by_tiles(Target target) const {
  const int64_t bytes =
      is_float(sums) ? target.lanes * size_of(DType::float32) : integer_register_bytes(target);
  target.lanes = static_cast<int>(bytes / size_of(sums));
  target.registers -= spare_registers;
  return target;
}

Expr MicroKernel::broadcast(Expr first, int lanes) const {
  const auto count = static_cast<int>(factors_per_word());
  return count == 1 ? splat(first, lanes) : repeated(vector_at(first, 0, count), lanes * count);
}

const MicroKernel* micro_kernel_for(const Target& target, DType factors) {
  for (const MicroKernel& kernel : micro_kernels()) {
    if (kernel.factors == factors && kernel.runs_on(target)) return &kernel;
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
