#include "compiler/frontends/onnx/graph/zero_sizes.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/input_sizes.hpp"

namespace ingot {
namespace {

constexpr int64_t largest_corner = 64;
constexpr int64_t ordinary_size = 960;

/// `formula` with the size of `corner` at its value, and every other size at `others`.
Expr evaluated(Expr formula, int64_t others, Corner corner = {}) {
  return replacing(Op::size, [&](Expr size) { return size == corner.size ? corner.value : others; })(formula);
}

std::optional<Corner> first_failure(Expr condition, Expr size) {
  for (Corner corner{size}; corner.value <= largest_corner; ++corner.value) {
    if (evaluated(condition, ordinary_size, corner) != true) return corner;
  }
  return std::nullopt;
}

/// The conditions that every run checks.
Exprs checks_of(const Graph& graph) {
  Exprs conditions;
  int64_t open_scopes = 0;
  for (const Node& node : graph.nodes) {
    if (node.is<primitive::If, primitive::Loop>()) ++open_scopes;
    if (node.is<primitive::End>()) --open_scopes;
    const auto* check = node.as<primitive::Require>();
    if (check != nullptr && open_scopes == 0) conditions.push_back(check->condition);
  }
  return conditions;
}

}  // namespace

Expr ZeroSizes::size_or_copy(Builder& graph, Expr given, Expr copied) {
  if (given == copied) return given;
  const Expr is_as_given = ne(given, 0) || eq(copied, 0);
  if (given.is(Op::constant) || given->bounds.low < 0 || !may_assume(graph.graph(), is_as_given)) {
    return select(eq(given, 0), copied, given);
  }
  graph.require(
      is_as_given,
      "a free size is 0 in the new shape, where it stands for the input's size {}, which does not fit",
      {copied});
  return given;
}

bool ZeroSizes::may_assume(const Graph& graph, Expr condition) {
  if (const auto found = assumed_.find(condition); found != assumed_.end()) return found->second;
  bool holds = evaluated(condition, ordinary_size) == true;
  for_each(Op::size, condition, [&](Expr size) {
    const std::optional<Corner> corner = first_failure(condition, size);
    if (!corner) return;
    // What is read from data cannot be tried out.
    if (!follows_from_inputs(graph, size) || std::ranges::count(admitted_, *corner) > 0) {
      holds = false;
    } else if (std::ranges::count(ruled_out_, *corner) == 0) {
      ruled_out_.push_back(*corner);
    }
  });
  return assumed_[condition] = holds;
}

bool ZeroSizes::admit(const std::function<bool(Corner)>& can_run) {
  const size_t earlier = admitted_.size();
  std::ranges::copy_if(std::exchange(ruled_out_, {}), std::back_inserter(admitted_), can_run);
  assumed_.clear();
  return admitted_.size() > earlier;
}

void move_inputs_to(Corner corner, Graph& graph) {
  Rewriter moved =
      replacing(Op::size, [&](Expr size) { return size == corner.size ? corner.value : size + 1; });
  for (const Port& input : graph.inputs) graph[input.value].type.shape = moved(graph.shape(input.value));
}

bool can_pass_its_checks(const Graph& graph) {
  const Exprs checks = checks_of(graph);
  for (int64_t value = 0; value <= ordinary_size; ++value) {
    Rewriter tried =
        replacing(Op::size, [&](Expr size) { return follows_from_inputs(graph, size) ? value : size; });
    if (std::ranges::none_of(checks, [&](Expr condition) { return tried(condition) == false; })) return true;
  }
  return false;
}

}  // namespace ingot
