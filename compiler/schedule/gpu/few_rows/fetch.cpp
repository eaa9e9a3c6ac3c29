#include "compiler/schedule/gpu/few_rows/fetch.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/schedule/gpu/grid.hpp"

namespace ingot::gpu {

int lanes_of(const Line& line, Expr length) {
  const Expr position = counter("position", length);
  bool is_narrow = false;
  for_each(Op::load, line(position), [&](Expr load) {
    is_narrow = is_narrow || (size_of(load.dtype()) < 4 && depends_on(load, position));
  });
  return is_narrow ? 8 : 4;
}

Exprs fetch(Code& code, const Line& line, Expr length, Expr first, int count, Expr is_wanted) {
  const int lanes = lanes_dividing(length, std::min(count, lanes_of(line, length)));
  const Expr lane = counter(code.fresh_name("lane"), lanes);
  Exprs elements;
  for (int start = 0; start < count; start += lanes) {
    const Expr is_inside = is_wanted && first + start < length;
    const Expr element = predicated(line(first + start + lane), is_inside);
    const bool is_masked = (element.is(Op::cast) ? element[0] : element).is(Op::load);  // so zero
    const Expr fetched = with_loads_done(code, element, lane, lanes);
    for (int i = 0; i < lanes; ++i)
      elements.push_back(substitute(is_masked ? fetched : select(is_inside, fetched, 0), lane, i));
  }
  return elements;
}

}  // namespace ingot::gpu
