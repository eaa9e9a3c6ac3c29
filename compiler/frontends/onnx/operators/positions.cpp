#include "compiler/frontends/onnx/operators/positions.hpp"

#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ir/expr/print.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// Adds an index for an axis of `size`. A negative one counts from the end.
void append(CheckedPosition& position, Expr element, Expr size) {
  const Expr given = cast(DType::index, element);
  position.is_valid = position.is_valid && -size <= given && given < size;
  position.indices.push_back(select(given < 0, given + size, given));
}

}  // namespace

Positions element_positions(Value data, Value indices, int64_t axis) {
  axis = data.axis(axis);
  expect_rank(indices, data.rank(), "the indices");
  for (int64_t other = 0; other < data.rank(); ++other) {
    if (other == axis) continue;
    data.builder().require(indices.dim(other) <= data.dim(other),
                           "along axis {}, the indices have size {} but the data only {}",
                           {other, indices.dim(other), data.dim(other)});
  }
  return {indices.shape(), [=](const Exprs& i) {
            CheckedPosition position{part_of(i, 0, axis)};
            append(position, indices(i), data.dim(axis));
            position.indices = concatenated(position.indices, part_of(i, axis + 1));
            return position;
          }};
}

Positions slice_positions(Value data, Value indices, int64_t batch_axes) {
  if (batch_axes < 0 || batch_axes >= indices.rank() || batch_axes > data.rank()) {
    refuse("indices of rank {} into data of rank {} cannot have {} batch axes", indices.rank(), data.rank(),
           batch_axes);
  }
  const int64_t depth = indices.dim(-1).as_integer().value_or(-1);
  if (depth < 0 || depth > data.rank() - batch_axes) {
    refuse("the last size of the indices must be a constant up to {}, not {}", data.rank() - batch_axes,
           to_text(indices.dim(-1)));
  }
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    data.builder().require_equal(data.dim(axis), indices.dim(axis),
                                 "the batch sizes of the data and the indices");
  }
  const int64_t row_axes = indices.rank() - 1;
  return {concatenated(part_of(indices.shape(), 0, row_axes), part_of(data.shape(), batch_axes + depth)),
          [=](const Exprs& i) {
            CheckedPosition position{part_of(i, 0, batch_axes)};
            for (int64_t k = 0; k < depth; ++k) {
              append(position, indices(concatenated(part_of(i, 0, row_axes), {k})), data.dim(batch_axes + k));
            }
            position.indices = concatenated(position.indices, part_of(i, row_axes));
            return position;
          }};
}

}  // namespace ingot
