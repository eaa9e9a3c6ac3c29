// A tile is transformed one axis at a time, and each axis a line at a time.
#pragma once

#include "compiler/ir/loop/code.hpp"
#include "compiler/ops/core/formula.hpp"

namespace ingot {

/// The indices of a line's `i`-th element.
using Line = std::function<Exprs(int64_t i)>;

inline void for_each_line(Code& code, const Shape& extents, size_t axis,
                          const std::function<void(const Line&)>& visit) {
  const auto along = static_cast<int64_t>(axis);
  code.loops("i", with_entry(extents, along, 1),
             [&](const Exprs& first) { visit([&](int64_t i) { return with_entry(first, along, i); }); });
}

/// The values of `element` at 0 to count - 1, each evaluated once, so that results may then replace them.
inline Exprs values_of(Code& code, int64_t count, const std::function<Expr(int64_t)>& element) {
  Exprs values;
  for (int64_t i = 0; i < count; ++i) values.push_back(code.let("d", element(i)));
  return values;
}

}  // namespace ingot
