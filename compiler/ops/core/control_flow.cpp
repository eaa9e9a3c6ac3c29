#include "compiler/ops/core/control_flow.hpp"

#include <span>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/input_sizes.hpp"
#include "compiler/ops/core/assignment.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/rows.hpp"

namespace ingot {
namespace {

/// What an arm of a branch gives.
struct Arm {
  Values results;
  Assignment exit;
  std::vector<std::function<void()>> last_work;  ///< to be built before the exit
};

/// Where both arms start a result with rows of one tensor, as when one of them appends to it, only the rows
/// after those leave the branch. Gives the runs that the result then has, and otherwise none.
std::vector<Rows> with_shared_rows(Arm& first, Arm& second, size_t result) {
  const Value like = first.results[result];
  const std::vector<Rows> firsts = rows_in(like);
  const std::vector<Rows> seconds = rows_in(second.results[result]);
  if (firsts[0].source.id() != seconds[0].source.id()) return {};
  Builder& graph = like.builder();
  const auto joined = [&](Expr a, Expr b) {
    if (a == b) return a;
    const Expr size = graph.fresh_size();
    first.exit.set(size, a);
    second.exit.set(size, b);
    return size;
  };
  const Rows shared{firsts[0].source, joined(firsts[0].first, seconds[0].first),
                    joined(firsts[0].count, seconds[0].count)};
  if (firsts.size() == 1 && seconds.size() == 1) return {shared};

  const Value rest =
      graph.variable({like.dtype(), concatenated({graph.fresh_size()}, part_of(like.shape(), 1))});
  const auto leave = [&](Arm& arm, const std::vector<Rows>& runs) {
    arm.last_work.emplace_back(
        [&arm, runs, rest] { arm.exit.set(rest, joined_rows(std::span(runs).subspan(1), rest)); });
  };
  leave(first, firsts);
  leave(second, seconds);
  return {shared, {rest, 0, rest.dim(0)}};
}

void close(Builder& graph, Arm& arm) {
  for (const auto& work : arm.last_work) work();
  arm.exit.add_to(graph);
}

}  // namespace

Branch::Branch(Builder& graph, Expr condition)
    : graph_(graph), condition_(condition), origin_(graph.origin()), start_(graph.checkpoint()) {
  graph.add_step(primitive::If{condition});
  graph.assume(condition);
}

void Branch::otherwise() {
  graph_.add_step(primitive::Else{});
  second_start_ = graph_.checkpoint();
  graph_.assume(!condition_);
}

std::optional<Expr> Branch::joined_size(Expr first, Expr second) const {
  if (first == second) return first;
  const Expr test = condition_.is(Op::bit_not) ? condition_[0] : condition_;
  if ((test.is(Op::eq) || test.is(Op::ne)) && test[0].is(Op::size)) {
    const bool first_is_special = test.is(Op::eq) == (test == condition_);
    const auto [special, general] = first_is_special ? std::pair(first, second) : std::pair(second, first);
    if (substitute(general, test[0], test[1]) == special && follows_from_inputs(graph_.graph(), general)) {
      return general;
    }
  }
  const Expr choice = select(condition_, first, second);
  constexpr int deepest = 8;
  return choice->depth <= deepest && follows_from_inputs(graph_.graph(), choice) ? std::optional(choice)
                                                                                 : std::nullopt;
}

Values Branch::join(const Exit& first_exit, const Exit& second_exit) {
  Arm first;
  Arm second{second_exit()};
  graph_.add_step(primitive::End{});
  Values results;
  std::vector<std::vector<Rows>> runs(second.results.size());
  build_at(graph_, second_start_.nodes - 1, [&] {
    first.results = first_exit();
    require_alike(first.results, second.results, "the results of the branches");
    results = first.results;
    for (size_t i = 0; i < results.size(); ++i) {
      const Value a = first.results[i];
      const Value b = second.results[i];
      if (a.id() == b.id()) continue;
      if (a.rank() > 0 && !joined_size(a.dim(0), b.dim(0))) runs[i] = with_shared_rows(first, second, i);
      if (!runs[i].empty()) continue;
      TensorType type = a.type();
      Exprs formulas;
      for (int64_t axis = 0; axis < a.rank(); ++axis) {
        const std::optional<Expr> size = joined_size(a.dim(axis), b.dim(axis));
        type.shape[axis] = size ? *size : graph_.fresh_size();
        if (size) formulas.push_back(*size);
      }
      results[i] = graph_.variable(type);
      first.exit.set(results[i], a, formulas);
      second.exit.set(results[i], b, formulas);
    }
    close(graph_, first);
  });
  build_at(graph_, graph_.checkpoint().nodes - 1, [&] { close(graph_, second); });
  for (size_t i = 0; i < results.size(); ++i) {
    if (!runs[i].empty()) results[i] = joined_rows(runs[i], runs[i][0].source);
  }
  return results;
}

void Branch::drop_first(const std::string& message) {
  graph_.rewind(start_);
  graph_.set_origin(origin_);
  graph_.require(!condition_, message);
}

void Branch::drop_second(const std::string& message) {
  graph_.rewind({second_start_.nodes - 1, start_.facts, start_.scopes});
  graph_.set_origin(origin_);
  graph_.graph().nodes[start_.nodes].primitive = primitive::Require{condition_, message};
  graph_.assume(condition_);
}

}  // namespace ingot
