#include "compiler/ops/core/rows.hpp"

#include <algorithm>
#include <ranges>

#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"

namespace ingot {
namespace {

constexpr size_t most_runs = 8;
constexpr int most_levels = 8;

bool takes_whole_rows(const primitive::Slice& slice, Value x, Value source) {
  return part_of(x.shape(), 1) == part_of(source.shape(), 1) &&
         part_of(slice.starts, 1) == Exprs(x.rank() - 1, 0) && std::ranges::count(slice.steps, 1) == x.rank();
}

/// The `count` rows from `first` on, which are in range.
std::vector<Rows> sliced(const std::vector<Rows>& runs, Expr first, Expr count) {
  if (runs.size() == 1) return {{runs[0].source, runs[0].first + first, count}};
  std::vector<Rows> kept;
  for (const Rows& run : runs) {
    const Expr begin = clamp(first, 0, run.count);
    const Expr length = max(clamp(first + count, 0, run.count) - begin, 0);
    if (length != 0) kept.push_back({run.source, run.first + begin, length});
    first = first - run.count;
  }
  return kept;
}

std::vector<Rows> rows_within(Value x, int levels) {
  const Rows own{x, 0, x.dim(0)};
  const Node* node = levels > 0 ? producer_of(x) : nullptr;
  if (node == nullptr || node->inputs.size() > most_runs) return {own};
  std::vector<Rows> runs;
  if (const auto* slice = node->as<primitive::Slice>()) {
    const Value source(x.builder(), node->inputs[0]);
    if (takes_whole_rows(*slice, x, source))
      runs = sliced(rows_within(source, levels - 1), slice->starts[0], x.dim(0));
  } else if (const auto* concat = node->as<primitive::Concat>(); concat != nullptr && concat->axis == 0) {
    for (const ValueId input : node->inputs) {
      const Value part(x.builder(), input);
      if (part_of(part.shape(), 1) != part_of(x.shape(), 1) || runs.size() > most_runs) return {own};
      for (const Rows& run : rows_within(part, levels - 1)) runs.push_back(run);
    }
  }
  return runs.empty() || runs.size() > most_runs ? std::vector{own} : runs;
}

Expr element_of(std::span<const Rows> runs, const Exprs& indices) {
  const auto& [source, first, count] = runs.front();
  const Expr here = source(with_entry(indices, 0, first + indices[0]));
  if (runs.size() == 1) return here;
  return when(indices[0] < count, here,
              element_of(runs.subspan(1), with_entry(indices, 0, indices[0] - count)));
}

}  // namespace

const Node* producer_of(Value x) {
  // Nearly all nodes lie in the order of their values.
  for (const Node& node : std::views::reverse(x.builder().graph().nodes)) {
    if (node.definition.defined() && node.output() <= x.id())
      return node.output() == x.id() ? &node : nullptr;
  }
  return nullptr;
}

std::vector<Rows> rows_in(Value x) { return rows_within(x, most_levels); }

Value joined_rows(std::span<const Rows> runs, Value like) {
  if (runs.empty()) return zeros(like.builder(), like.dtype(), with_entry(like.shape(), 0, 0));
  Values parts;
  for (const auto& [source, first, count] : runs) parts.push_back(slice(source, 0, first, count));
  return concat(parts, 0, like.shape());
}

Value rows_of(Value x, Expr first, Expr count) {
  const std::vector<Rows> runs = rows_in(x);
  if (runs.size() == 1) return slice(runs[0].source, 0, runs[0].first + first, count);
  return compute(x.builder(), with_entry(x.shape(), 0, count),
                 [&](const Exprs& i) { return element_of(runs, with_entry(i, 0, first + i[0])); });
}

}  // namespace ingot
