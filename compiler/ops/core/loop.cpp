#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/expr/rounds.hpp"
#include "compiler/ops/core/assignment.hpp"
#include "compiler/ops/core/carried.hpp"
#include "compiler/ops/core/control_flow.hpp"
#include "compiler/ops/core/trip_count.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

bool is_in_loop(const Builder& graph) {
  if (graph.checkpoint().scopes == 0) return false;
  int64_t closed = 0;
  for (const Node& node : std::views::reverse(graph.graph().nodes)) {
    if (node.is<primitive::Loop>() && closed == 0) return true;
    if (node.is<primitive::End>()) ++closed;
    if (node.is<primitive::If, primitive::Loop>() && closed > 0) --closed;
  }
  return false;
}

/// One attempt to build a loop, on what is known of its carried values so far.
class LoopDraft {
 public:
  LoopDraft(Builder& graph, const LoopLimits& limits, LoopFindings& findings)
      : graph_(graph), limits_(limits), findings_(findings) {}

  /// Gives nothing if it has added to the findings.
  std::optional<Round> build(const Values& initial, const LoopBody& body) {
    const Expr starts = limits_.starts && limits_.most_rounds > 0;
    entry_.set(round_, 0);
    entry_.set(is_running_, select(starts, 1, 0));
    for (const Value value : initial) declare(value);
    const size_t start = graph_.checkpoint().nodes;
    graph_.add_step(primitive::Loop{is_running_});
    Values current;
    for (Carried& value : carried_) current.push_back(value.enter(round_));
    const Round round = body(round_, current);
    require_alike(current, round.carried, "the values that enter and leave a round");
    if (finds_more(current, round.carried)) return std::nullopt;

    note_sizes_set_since(start);
    const Expr goes_on = round.goes_on && round_ + 1 < limits_.most_rounds;
    const Expr rounds =
        trip_count(starts, goes_on, round_, [&](Expr size) { return is_inner(size); }).value_or(round_);
    Round results;
    for (const Value row : round.scanned) results.scanned.push_back(stack(row, rounds));
    carry(round.carried);
    exit_.set(round_, round_ + 1);
    exit_.set(is_running_, select(goes_on, 1, 0));
    exit_.add_to(graph_);
    graph_.add_step(primitive::End{});
    build_at(graph_, start, [&] {
      entry_.add_to(graph_);
      for (const Value stack : results.scanned) {
        graph_.add_step(primitive::Append{0}, {graph_.constant(Tensor(stack.dtype(), {0}))}, {stack});
      }
    });
    for (const Carried& value : carried_) results.carried.push_back(value.after(round_));
    return results;
  }

 private:
  void declare(Value initial) {
    const size_t position = carried_.size();
    TensorType type = initial.type();
    for (int64_t axis = 0; axis < initial.rank(); ++axis) {
      if (!findings_.changing_axes.contains({position, axis})) continue;
      type.shape[axis] = graph_.fresh_size();
      inner_sizes_.insert(type.shape[axis]);
    }
    const auto found = findings_.courses.find(position);
    carried_.emplace_back(initial, type, found == findings_.courses.end() ? Course::general : found->second,
                          entry_);
  }

  /// A value gets one try at a special course, and keeps the general one if that fails.
  bool finds_more(const Values& current, const Values& next) {
    bool is_news = false;
    for (size_t i = 0; i < next.size(); ++i) {
      for (int64_t axis = 0; axis < next[i].rank(); ++axis) {
        if (next[i].dim(axis) != current[i].dim(axis))
          is_news |= findings_.changing_axes.emplace(i, axis).second;
      }
      const Course course = carried_[i].course_to(next[i], round_, is_nested_);
      const auto found = findings_.courses.find(i);
      const Course assumed = found == findings_.courses.end() ? Course::general : found->second;
      if (course == assumed || (assumed == Course::general && found != findings_.courses.end())) continue;
      findings_.courses[i] = assumed == Course::general ? course : Course::general;
      is_news = true;
    }
    return is_news;
  }

  void note_sizes_set_since(size_t start) {
    for (const Node& node : std::span(graph_.graph().nodes).subspan(start)) {
      if (const auto* read = node.as<primitive::ReadSize>()) inner_sizes_.insert(read->size);
      if (const auto* assign = node.as<primitive::Assign>()) {
        inner_sizes_.insert(assign->sizes.begin(), assign->sizes.end());
      }
      if (const auto* draw = node.as<primitive::Draw>()) inner_sizes_.insert(draw->size);
    }
  }

  [[nodiscard]] bool is_inner(Expr formula) const {
    bool found = false;
    for_each(Op::size, formula, [&](Expr size) { found = found || inner_sizes_.contains(size); });
    return found;
  }

  /// `size` in a form that lasts beyond the loop. All rounds must agree on it; without any it is 0.
  Expr lasting(Expr size) {
    if (!is_inner(size)) return size;
    const Expr kept = graph_.fresh_size();
    graph_.require(eq(round_, 0) || eq(kept, size),
                   "a scanned value changes size between rounds, from {} to {}", {kept, size});
    entry_.set(kept, 0);
    exit_.set(kept, size);
    return kept;
  }

  Value stack(Value row, Expr rounds) {
    Shape shape{rounds};
    for (const Expr size : row.shape()) shape.push_back(lasting(size));
    const Value rows = graph_.variable({row.dtype(), shape});
    graph_.add_step(primitive::Append{round_ * element_count(row.shape())}, {row}, {rows});
    return rows;
  }

  void carry(const Values& next) {
    std::unordered_set<ValueId> variables;
    for (const Carried& value : carried_) {
      if (value.variable().defined()) variables.insert(value.variable().id());
    }
    std::vector<std::vector<Carried::Addition>> additions;
    for (size_t i = 0; i < next.size(); ++i)
      additions.push_back(carried_[i].leave(next[i], variables, exit_));
    for (size_t i = 0; i < next.size(); ++i) {
      if (additions[i].empty()) continue;
      const Node* concat = producer_of(next[i]);
      const size_t origin = concat != nullptr ? concat->origin : graph_.origin();
      for (const auto& [rows, offset] : additions[i]) {
        graph_.add_step(primitive::Append{offset}, {rows}, {carried_[i].variable()});
        graph_.graph().nodes.back().origin = origin;
      }
    }
  }

  Builder& graph_;
  LoopLimits limits_;
  LoopFindings& findings_;
  bool is_nested_ = is_in_loop(graph_);
  Expr round_ = round_counter(graph_.fresh_size());
  Expr is_running_ = graph_.fresh_size();
  std::unordered_set<Expr> inner_sizes_{round_};
  std::vector<Carried> carried_;
  Assignment entry_;
  Assignment exit_;
};

/// Gives every value the general course. Says whether any had another.
bool generalize(LoopFindings& findings) {
  bool has_changed = false;
  for (auto& [position, course] : findings.courses)
    has_changed |= std::exchange(course, Course::general) != Course::general;
  return has_changed;
}

}  // namespace

Round loop(Builder& graph, const LoopLimits& limits, const Values& initial, const LoopBody& body,
           LoopFindings& findings) {
  for (const Builder::Checkpoint start = graph.checkpoint();; graph.rewind(start)) {
    try {
      if (auto results = LoopDraft(graph, limits, findings).build(initial, body)) return *results;
    } catch (const Error&) {
      // A body that knows its values may be sure to fail. That is for the run to say, as it may take no
      // round.
      if (!generalize(findings)) throw;
    }
  }
}

Round loop(Builder& graph, const LoopLimits& limits, const Values& initial, const LoopBody& body) {
  LoopFindings findings;
  return loop(graph, limits, initial, body, findings);
}

}  // namespace ingot
