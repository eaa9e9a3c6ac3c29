#include "compiler/frontends/onnx/values/any_rank.hpp"

#include <algorithm>
#include <set>

#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"

namespace ingot {
namespace {

using Kind = Datum::Kind;
using Case = Datum::Case;

/// The first `rank` sizes of `shape` that are not 1.
Shape first_kept(const Shape& shape, size_t rank) {
  Shape kept(rank, 1);
  Expr position = 0;
  for (const Expr size : shape) {
    for (size_t axis = 0; axis < rank; ++axis) kept[axis] = select(eq(position, axis), size, kept[axis]);
    position = position + select(eq(size, 1), 0, 1);
  }
  return kept;
}

/// What `of` gives for the case that holds.
Expr by_case(const std::vector<Case>& cases, const std::function<Expr(const Shape&)>& of) {
  Expr result = of(cases.back().shape);
  for (size_t i = cases.size() - 1; i-- > 0;) result = select(cases[i].condition, of(cases[i].shape), result);
  return result;
}

Datum with_cases(Value elements, Expr rank, const Form& form, size_t leading_axes) {
  Datum datum{.kind = Kind::any_rank, .parts = {elements}, .coding = form.coding};
  const Shape& padded = elements.shape();
  for (const std::vector<int64_t>& sizes : form.shapes) {
    const Shape shape =
        concatenated(part_of(padded, 0, leading_axes), part_of(padded, padded.size() - sizes.size()));
    datum.cases.push_back({eq(rank, sizes.size()), shape});
  }
  return datum;
}

}  // namespace

Datum without_ones(const Datum& tensor) {
  const Value x = tensor.tensor();
  Shape shape = x.shape();
  std::erase_if(shape, [&](Expr size) { return x.builder().decided(eq(size, 1)) == true; });
  Shape certain;
  Expr rank = 0;
  Expr all_go = true;
  Expr all_stay = true;
  for (const Expr size : shape) {
    const Expr goes = x.builder().decided(eq(size, 1)) == false ? Expr(false) : eq(size, 1);
    rank = rank + select(goes, 0, 1);
    all_stay = all_stay && !goes;
    if (goes == false) certain.push_back(size);
    if (goes != false) all_go = all_go && goes;
  }
  if (certain == shape) return Datum::of(reshape(x, shape), tensor.coding);

  Datum datum{.kind = Kind::any_rank, .parts = {x}, .coding = tensor.coding, .cases = {{all_go, certain}}};
  for (size_t between = certain.size() + 1; between < shape.size(); ++between) {
    datum.cases.push_back({eq(rank, between), first_kept(shape, between)});
  }
  datum.cases.push_back({all_stay, shape});
  return datum;
}

Datum of_any_rank(Datum datum) {
  if (datum.kind != Kind::tensor || !datum.keys.empty()) return datum;
  datum.kind = Kind::any_rank;
  datum.cases = {{true, datum.parts[0].shape()}};
  return datum;
}

Datum narrowed(Datum datum) {
  if (datum.kind != Kind::any_rank) return datum;
  const Builder& graph = datum.parts[0].builder();
  std::vector<Case> cases;
  for (const Case& one : datum.cases) {
    const Expr verdict = graph.decided(one.condition);
    if (verdict == true) cases.clear();
    if (verdict != false || (cases.empty() && &one == &datum.cases.back())) cases.push_back(one);
    if (verdict == true) break;
  }
  datum.cases = std::move(cases);
  if (datum.cases.size() > 1) return datum;
  return {Kind::tensor, {reshape(datum.parts[0], datum.cases[0].shape)}, datum.coding, {}, datum.is_present};
}

Value at_highest_rank(const Datum& datum) {
  const Shape& shape = datum.cases.back().shape;
  const Expr rank = by_case(datum.cases, [](const Shape& one) { return one.size(); });
  datum.parts[0].builder().require(eq(rank, shape.size()), "a tensor has rank {} where only {} is supported",
                                   {rank, shape.size()});
  return reshape(datum.parts[0], shape);
}

Form with_ranks_of(Form form, const Form& other) {
  std::set<size_t> ranks;
  for (const auto& sizes : form.shapes) ranks.insert(sizes.size());
  for (const auto& sizes : other.shapes) ranks.insert(sizes.size());
  form.kind = Kind::any_rank;
  form.shapes.clear();
  for (const size_t rank : ranks) form.shapes.emplace_back(rank, Datum::any_size);
  return form;
}

Values any_rank_parts(Builder& graph, const Datum& datum, const Form& form) {
  const size_t highest = form.shapes.back().size();
  const Datum tensor =
      of_any_rank(datum.kind == Kind::none ? Datum::of(zeros(graph, form.dtype, Shape(highest, 0))) : datum);
  Shape padded;
  for (size_t from_end = highest; from_end > 0; --from_end) {
    padded.push_back(by_case(tensor.cases, [&](const Shape& shape) {
      return from_end <= shape.size() ? shape[shape.size() - from_end] : 1;
    }));
  }
  const Expr rank = by_case(tensor.cases, [](const Shape& shape) { return shape.size(); });
  return {reshape(tensor.parts[0], padded), zeros(graph, DType::boolean, {rank, 0})};
}

Datum any_rank_from(const Values& parts, const Form& form) {
  return with_cases(parts[0], parts[1].dim(0), form, 0);
}

Datum any_rank_from_stacks(const Values& stacks, const Form& form) {
  // If no round ran, only the body could have told the rank.
  const Expr rank = select(eq(stacks[1].dim(0), 0), form.shapes.back().size(), stacks[1].dim(1));
  return with_cases(stacks[0], rank, form, 1);
}

}  // namespace ingot
