#include "compiler/ops/core/concatenation.hpp"

#include <algorithm>
#include <iterator>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/expr/running_totals.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

bool is_empty(Value part) { return std::ranges::count(part.shape(), Expr(0)) > 0; }

/// Whether the model evidently means two sizes to be the same.
bool are_tied(Expr a, Expr b) {
  bool tied = a.is(Op::constant) != b.is(Op::constant);
  for_each(Op::size, a, [&](Expr size) { tied = tied || depends_on(b, size); });
  return tied;
}

/// The result's size along `other`: that of the first part which has a length, or else of the first.
Expr common_size(const Values& parts, int64_t axis, int64_t other) {
  Expr size = parts[0].dim(other);
  Exprs lengths;
  for (const Value part : parts) lengths.push_back(part.dim(axis));
  const Exprs starts = running_totals(lengths);
  for (auto start = starts.begin(); const Value part : parts) {
    const Expr length = *start++;  // of the parts before
    const Expr own = part.dim(other);
    const bool has_length = (part.dim(axis) > 0) == true;
    if (own == size || are_tied(size, own) || (has_length && (length > 0) == true)) {
      if (own->depth < size->depth || (own.is(Op::constant) && !size.is(Op::constant))) size = own;
    } else {
      size = has_length ? own : select(eq(length, 0) && part.dim(axis) > 0, own, size);
    }
    size = part.builder().dimension(size);
  }
  return size;
}

}  // namespace

Value concat_ignoring_empty(Values parts, int64_t axis) {
  if (parts.empty()) refuse("there is nothing to concatenate");
  Values deciding;
  std::ranges::remove_copy_if(parts, std::back_inserter(deciding), is_empty);
  if (deciding.empty()) deciding = {std::ranges::max(parts, {}, &Value::rank)};
  const Value first = deciding[0];
  std::erase_if(parts, [&](Value part) {
    return part.shape() == Shape{0} && first.rank() > 1 && part.dtype() == first.dtype();
  });
  for (const Value part : parts) expect_alike(first, part);

  axis = first.axis(axis);
  Shape shape = first.shape();
  for (int64_t other = 0; other < first.rank(); ++other) {
    if (other == axis) continue;
    shape[other] = common_size(deciding, axis, other);
    for (const Value part : parts) {
      first.builder().require(eq(shape[other], part.dim(other)) || eq(part.dim(axis), 0),
                              "the parts' sizes differ: {} and {}", {shape[other], part.dim(other)});
    }
  }
  // A part that is sure to differ has just been required to be empty.
  std::erase_if(parts, [&](Value part) {
    for (int64_t other = 0; other < first.rank(); ++other) {
      if (other != axis && eq(shape[other], part.dim(other)) == false) return true;
    }
    return false;
  });
  return concat(parts, axis, shape);
}

}  // namespace ingot
