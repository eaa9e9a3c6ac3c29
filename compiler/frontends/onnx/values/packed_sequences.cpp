#include "compiler/frontends/onnx/values/packed_sequences.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"

namespace ingot {
namespace {

using Kind = Datum::Kind;
using Sizes = std::vector<int64_t>;

constexpr int64_t past_the_end = -1;

bool says_nothing(const Form& form) { return form.kind == Kind::mixed && form.shapes.empty(); }

Value offsets_for(Value shapes) {
  const Value counts = compute(shapes.builder(), {shapes.dim(0) + 1}, [&](const Exprs& i) {
    return reduce(Op::mul, {shapes.dim(1)}, [&](const Exprs& axis) {
      const Expr size = when(i[0] < shapes.dim(0), shapes(i[0], axis[0]), cast(DType::int64, past_the_end));
      return select(size < 0, cast(DType::int64, 1), size);
    });
  });
  return running_totals(Op::add, counts, {.axis = 0, .is_exclusive = true});
}

Values elements_and_shapes(Builder& graph, const Values& tensors, DType dtype, size_t width) {
  Values rows{graph.constant(Tensor(dtype, {0}))};
  Exprs sizes;
  for (const Value tensor : tensors) {
    rows.push_back(flattened(tensor));
    sizes.insert(sizes.end(), tensor.shape().begin(), tensor.shape().end());
    sizes.insert(sizes.end(), width - tensor.rank(), past_the_end);
  }
  return {concat(rows, 0), literal(graph, DType::int64, {tensors.size(), width}, sizes)};
}

}  // namespace

Form packed_form(Form form, const Form& other) {
  const bool fixes_sizes = !says_nothing(form) && !says_nothing(other);
  form.shapes.insert(form.shapes.end(), other.shapes.begin(), other.shapes.end());
  std::map<size_t, Sizes> by_rank;
  for (const Sizes& shape : form.shapes) {
    Sizes& shared = by_rank.try_emplace(shape.size(), shape).first->second;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!fixes_sizes || shape[axis] != shared[axis]) shared[axis] = Datum::any_size;
    }
  }
  const bool is_mixed = form.kind == Kind::mixed || other.kind == Kind::mixed || by_rank.size() != 1;
  form.kind = is_mixed ? Kind::mixed : Kind::ragged;
  form.shapes.clear();
  for (const auto& [rank, sizes] : by_rank) form.shapes.push_back(sizes);
  return form;
}

Values packed_parts(Builder& graph, const Datum& datum, const Form& form) {
  size_t width = 0;
  for (const Sizes& shape : form.shapes) width = std::max(width, shape.size());
  Values parts =
      is_packed(datum.kind) ? datum.parts : elements_and_shapes(graph, datum.parts, form.dtype, width);
  parts[1] = widened(parts[1], max(parts[1].dim(1), width));  // now, rather than in each round of a loop
  if (parts.size() < packed_part_count(form)) parts.push_back(offsets_for(parts[1]));
  return parts;
}

size_t packed_part_count(const Form& form) {
  return form.kind == Kind::ragged && std::ranges::count(form.shapes[0], Datum::any_size) == 0 ? 2 : 3;
}

Datum with_offsets(Datum sequence) {
  if (sequence.parts.size() < packed_part_count(form_of(sequence)))
    sequence.parts.push_back(offsets_for(sequence.parts[1]));
  return sequence;
}

Value widened(Value shapes, Expr width) {
  if (shapes.dim(1) == width) return shapes;
  return compute(shapes.builder(), {shapes.dim(0), width}, [&](const Exprs& i) {
    return when(i[1] < shapes.dim(1), shapes(i), cast(DType::int64, past_the_end));
  });
}

}  // namespace ingot
