#include "compiler/ops/core/control_flow.hpp"

#include <algorithm>
#include <unordered_set>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/input_sizes.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// An Assign step in the making.
class Assignment {
 public:
  void set(Expr size, Expr value) {
    step_.sizes.push_back(size);
    step_.values.push_back(value);
  }

  /// Also sets the variable's own sizes: those that differ from the value's, and are not among `formulas`.
  void set(Value variable, Value value, const Exprs& formulas = {}) {
    for (int64_t axis = 0; axis < value.rank(); ++axis) {
      const Expr size = variable.dim(axis);
      if (size != value.dim(axis) && std::ranges::count(formulas, size) == 0) set(size, value.dim(axis));
    }
    variables_.push_back(variable);
    values_.push_back(value);
  }

  void add_to(Builder& graph) const { graph.add_step(step_, values_, variables_); }

 private:
  primitive::Assign step_;
  Values variables_;
  Values values_;
};

/// Moves what `build` adds to the graph in front of the node at `position`.
void build_at(Builder& graph, size_t position, const std::function<void()>& build) {
  std::vector<Node>& nodes = graph.graph().nodes;
  Builder::Checkpoint end = graph.checkpoint();
  build();
  std::rotate(nodes.data() + position, nodes.data() + end.nodes, nodes.data() + nodes.size());
  end.nodes = nodes.size();
  graph.rewind(end);  // what was checked there is not known here
}

void require_alike(const Values& a, const Values& b, std::string_view what) {
  if (a.size() != b.size()) refuse("{} differ in number: {} and {}", what, a.size(), b.size());
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i].dtype() != b[i].dtype()) {
      refuse("{} differ in type: {} and {}", what, name_of(a[i].dtype()), name_of(b[i].dtype()));
    }
    if (a[i].rank() != b[i].rank()) refuse("{} differ in rank: {} and {}", what, a[i].rank(), b[i].rank());
  }
}

/// One attempt to build a loop, on a guess of which axes change.
class LoopDraft {
 public:
  LoopDraft(Builder& graph, const LoopLimits& limits, ChangingAxes& changing)
      : graph_(graph), limits_(limits), changing_(changing) {}

  /// Gives nothing if the guess was wrong, and corrects it.
  std::optional<Round> build(const Values& initial, const LoopBody& body) {
    const size_t start = graph_.checkpoint().nodes;
    declare_variables(initial);
    graph_.add_step(primitive::Loop{is_running_});
    const Round round = body(round_, variables_);
    require_alike(variables_, round.carried, "the values that enter and leave a round");
    if (finds_more_changes(round.carried)) return std::nullopt;

    note_sizes_set_since(start);
    const bool runs_to_limit =
        limits_.starts == true && round.goes_on == true && limits_.most_rounds != largest_size;
    Values stacks;
    for (const Value row : round.scanned) {
      stacks.push_back(stack(row, runs_to_limit ? max(limits_.most_rounds, 0) : round_));
    }
    carry(round);
    graph_.add_step(primitive::End{});
    build_at(graph_, start, [&] {
      entry_.add_to(graph_);
      for (const Value stack : stacks) {
        graph_.add_step(primitive::Append{0}, {graph_.constant(Tensor(stack.dtype(), {0}))}, {stack});
      }
    });
    return Round{variables_, stacks};
  }

 private:
  void declare_variables(const Values& initial) {
    entry_.set(round_, 0);
    entry_.set(is_running_, select(limits_.starts && limits_.most_rounds > 0, 1, 0));
    for (const Value value : initial) {
      TensorType type = value.type();
      for (int64_t axis = 0; axis < value.rank(); ++axis) {
        if (!changing_.contains({variables_.size(), axis})) continue;
        type.shape[axis] = graph_.fresh_size();
        inner_sizes_.insert(type.shape[axis]);
      }
      variables_.push_back(graph_.variable(type));
      entry_.set(variables_.back(), value);
    }
  }

  bool finds_more_changes(const Values& next) {
    const size_t known = changing_.size();
    for (size_t i = 0; i < next.size(); ++i) {
      for (int64_t axis = 0; axis < next[i].rank(); ++axis) {
        if (next[i].dim(axis) != variables_[i].dim(axis)) changing_.emplace(i, axis);
      }
    }
    return changing_.size() > known;
  }

  void note_sizes_set_since(size_t start) {
    for (const Node& node : std::span(graph_.graph().nodes).subspan(start)) {
      if (const auto* read = node.as<primitive::ReadSize>()) inner_sizes_.insert(read->size);
      if (const auto* assign = node.as<primitive::Assign>()) {
        inner_sizes_.insert(assign->sizes.begin(), assign->sizes.end());
      }
    }
  }

  /// `size` in a form that lasts beyond the loop. All rounds must agree on it; without any it is 0.
  Expr lasting(Expr size) {
    bool is_inner = false;
    for_each(Op::size, size, [&](Expr part) { is_inner = is_inner || inner_sizes_.contains(part); });
    if (!is_inner) return size;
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

  /// If `next` is `variable` with more rows, adds just those: copying it all each round takes quadratic time.
  bool extend_in_place(Value variable, Value next) {
    const std::vector<Node>& nodes = graph_.graph().nodes;
    const auto node = std::find_if(nodes.rbegin(), nodes.rend(), [&](const Node& candidate) {
      return candidate.is<primitive::Concat>() && candidate.output() == next.id();
    });
    if (node == nodes.rend() || node->as<primitive::Concat>()->axis != 0 || node->inputs.size() != 2 ||
        node->inputs[0] != variable.id() || node->inputs[1] == variable.id() ||
        part_of(variable.shape(), 1) != part_of(next.shape(), 1)) {
      return false;
    }
    const size_t origin = node->origin;
    graph_.add_step(primitive::Append{element_count(variable.shape())}, {Value(graph_, node->inputs[1])},
                    {variable});
    graph_.graph().nodes.back().origin = origin;
    exit_.set(variable.dim(0), next.dim(0));
    return true;
  }

  void carry(const Round& round) {
    std::unordered_set<ValueId> variables;
    for (const Value variable : variables_) variables.insert(variable.id());
    for (size_t i = 0; i < variables_.size(); ++i) {
      const Value next = round.carried[i];
      if (next.id() != variables_[i].id() && !extend_in_place(variables_[i], next)) {
        exit_.set(variables_[i], variables.contains(next.id()) ? copy(next) : next);
      }
    }
    exit_.set(round_, round_ + 1);
    exit_.set(is_running_, select(round.goes_on && round_ + 1 < limits_.most_rounds, 1, 0));
    exit_.add_to(graph_);
  }

  Builder& graph_;
  LoopLimits limits_;
  ChangingAxes& changing_;
  Expr round_ = graph_.fresh_size();
  Expr is_running_ = graph_.fresh_size();
  std::unordered_set<Expr> inner_sizes_{round_};
  Values variables_;
  Assignment entry_;
  Assignment exit_;
};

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

Values Branch::join(const Exit& first, const Exit& second) {
  const Values seconds = second();
  graph_.add_step(primitive::End{});
  Values results;
  Assignment second_exit;
  build_at(graph_, second_start_.nodes - 1, [&] {
    const Values firsts = first();
    require_alike(firsts, seconds, "the results of the branches");
    Assignment first_exit;
    for (size_t i = 0; i < firsts.size(); ++i) {
      if (firsts[i].id() == seconds[i].id()) {
        results.push_back(firsts[i]);
        continue;
      }
      TensorType type = firsts[i].type();
      Exprs formulas;
      for (int64_t axis = 0; axis < firsts[i].rank(); ++axis) {
        const std::optional<Expr> size = joined_size(firsts[i].dim(axis), seconds[i].dim(axis));
        type.shape[axis] = size ? *size : graph_.fresh_size();
        if (size) formulas.push_back(*size);
      }
      results.push_back(graph_.variable(type));
      first_exit.set(results.back(), firsts[i], formulas);
      second_exit.set(results.back(), seconds[i], formulas);
    }
    first_exit.add_to(graph_);
  });
  build_at(graph_, graph_.checkpoint().nodes - 1, [&] { second_exit.add_to(graph_); });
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

Round loop(Builder& graph, const LoopLimits& limits, const Values& initial, const LoopBody& body,
           ChangingAxes& changing) {
  for (const Builder::Checkpoint start = graph.checkpoint();; graph.rewind(start)) {
    if (auto results = LoopDraft(graph, limits, changing).build(initial, body)) return *results;
  }
}

Round loop(Builder& graph, const LoopLimits& limits, const Values& initial, const LoopBody& body) {
  ChangingAxes changing;
  return loop(graph, limits, initial, body, changing);
}

}  // namespace ingot
