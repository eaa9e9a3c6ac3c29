#include "compiler/schedule/cpu/matmul/integer/steps.hpp"

namespace ingot {
namespace {

/// `sums` plus the products of a word or two of each operand.
Expr with_products(const Exprs& left, const Exprs& right, Expr sums) {
  if (left.size() == 1) return dot(left[0], right[0], sums);
  const Expr parts = dot(left[1], right[1], dot(left[0], right[0], cast(DType::int16, 0)));
  return dot(parts, cast(DType::int16, 1), sums);
}

}  // namespace

void take_integer_steps(Code& code, Product& product, DotForm form, DType stored,
                        std::function<Expr(Expr row, Expr panel, const Exprs& line)> start) {
  const int words = form == DotForm::octets ? 2 : 1;
  const auto per_word = static_cast<int>(products_per_step(form) / words);
  product.right.per_column = products_per_step(form) * size_of(stored) / size_of(product.right.buffer.dtype);
  const Tile tile = product.tile;
  const int64_t per_vector = tile.lanes * product.right.per_column / words;
  product.integer_step = [=, &code, start = std::move(start)](const TileStep& step) {
    const size_t height = step.sums.size() / tile.vectors;
    std::vector<Exprs> right(tile.vectors);
    for (int word = 0; word < words; ++word) {
      for (int vector = 0; vector < tile.vectors; ++vector) {
        Expr factors =
            regroup(stored, vector_at(step.line, (word * tile.vectors + vector) * per_vector, per_vector));
        if (form == DotForm::pairs) factors = cast(DType::int16, factors);
        right[vector].push_back(height > 1 ? code.let("b", factors) : factors);
      }
    }
    for (size_t row = 0; row < height; ++row) {
      const Expr first = start(step.first_row + row, step.panel, part_of(step.k, 0, step.k.size() - 1));
      Exprs left;
      for (int word = 0; word < words; ++word) {
        const Expr factors = vector_at(first, (step.k.back() * words + word) * per_word, per_word);
        left.push_back(code.let("a", repeated(factors, tile.lanes * per_word)));
      }
      for (int vector = 0; vector < tile.vectors; ++vector) {
        const Expr sum = step.sums[row * tile.vectors + vector];
        code.assign(sum, with_products(left, right[vector], sum));
      }
    }
  };
}

}  // namespace ingot
