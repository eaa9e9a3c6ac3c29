#include "compiler/ir/loop/long_sums.hpp"

#include <limits>

namespace ingot {

bool is_long_sum(Op combiner, DType dtype, Expr terms) {
  constexpr int64_t longest_plain_sum = 512;  // which drifts by a part in 10^5 at worst
  return combiner == Op::add && is_float(dtype) && terms->bounds.high > longest_plain_sum;
}

void for_each_block(Code& code, Expr extent, Expr size,
                    const std::function<void(Expr first, Expr length)>& visit) {
  const Expr blocks = ceil_div(extent, size);
  code.loop("block", blocks, [&](Expr block) {
    const Expr first = block * size;
    visit(first, blocks == 1 ? extent : extent % size == 0 ? size : min(size, extent - first));
  });
}

void carry(Code& code, Expr partial, Expr total) {
  const auto set = total.is(Op::load) ? &Code::store : &Code::assign;
  const Expr sum = code.let("carried", total + partial);
  const Expr is_finite = abs(sum) < std::numeric_limits<double>::infinity();
  (code.*set)(partial, select(is_finite, partial - (sum - total), 0));
  (code.*set)(total, sum);
}

}  // namespace ingot
