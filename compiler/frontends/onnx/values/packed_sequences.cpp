#include "compiler/frontends/onnx/values/packed_sequences.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"

namespace ingot {
namespace {

using Kind = Datum::Kind;
using Sizes = std::vector<int64_t>;

constexpr int64_t past_the_end = -1;

bool says_nothing(const Form& form) { return form.kind == Kind::mixed && form.shapes.empty(); }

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
  if (is_packed(datum.kind)) return datum.parts;
  size_t width = 0;
  for (const Sizes& shape : form.shapes) width = std::max(width, shape.size());
  Values rows{graph.constant(Tensor(form.dtype, {0}))};
  Exprs sizes;
  for (const Value tensor : datum.parts) {
    rows.push_back(flattened(tensor));
    sizes.insert(sizes.end(), tensor.shape().begin(), tensor.shape().end());
    sizes.insert(sizes.end(), width - tensor.rank(), past_the_end);
  }
  return {concat(rows, 0), literal(graph, DType::int64, {datum.parts.size(), width}, sizes)};
}

Value widened(Value shapes, Expr width) {
  if (shapes.dim(1) == width) return shapes;
  return compute(shapes.builder(), {shapes.dim(0), width}, [&](const Exprs& i) {
    return when(i[1] < shapes.dim(1), shapes(i), cast(DType::int64, past_the_end));
  });
}

}  // namespace ingot
