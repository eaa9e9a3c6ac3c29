// A product of one row reads all of its weights for very little arithmetic. So where a loop multiplies rows
// that only its counter picks, one product before the loop takes those of all rounds:
//
//   loop t { [x[t], h] * W }   becomes   p = x * W[:n];  loop t { p[t] + h * W[n:] }
//
// The new nodes are built in the body, where they are invariant. Hoisting then moves them out.
#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/trip_count.hpp"
#include "compiler/passes/loops/invariance.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

/// A value may be this many times as large as what the round has picked, or all rounds' take too much memory.
constexpr int64_t most_growth = 32;

struct Rounds {
  Expr counter;
  Expr count;
};

/// `before` are the nodes up to the Loop step.
std::optional<Rounds> rounds_of(std::span<const Node> before, std::span<const Node> body,
                                const Invariance& invariance) {
  constexpr int deepest_count = 12;
  const Expr is_running = before.back().as<primitive::Loop>()->condition;
  before = before.first(before.size() - 1);
  const Expr starts = assigned_last(before, is_running);
  const auto* exit = body.empty() ? nullptr : body.back().as<primitive::Assign>();
  const Expr goes_on = assigned_last(body, is_running);
  if (exit == nullptr || !starts.defined() || !goes_on.defined()) return std::nullopt;
  for (const Expr size : exit->sizes) {
    if (assigned_last(before, size) != 0 || assigned_last(body, size) != size + 1) continue;
    const auto count = trip_count(ne(starts, 0), ne(goes_on, 0), size,
                                  [&](Expr formula) { return invariance.varies(formula); });
    if (count && (*count)->bounds.high > 1 && (*count)->depth <= deepest_count) return Rounds{size, *count};
  }
  return std::nullopt;
}

/// Whether `index` moves on with `counter`, and never comes back or stays.
bool advances(Expr index, Expr counter) {
  bool is_steady = true;
  for (const Op op : {Op::mod, Op::div, Op::min})
    for_each(op, index, [&](Expr part) { is_steady = is_steady && !depends_on(part, counter); });
  return is_steady && depends_on(index, counter);
}

/// Such weights are packed in blocks, and no template takes a slice of them.
bool is_quantized(Value weights) {
  return std::ranges::any_of(weights.builder().graph().nodes, [&](const Node& node) {
    return node.is<primitive::QuantizedMatrix>() && node.output() == weights.id();
  });
}

/// Builds a loop's body anew. For each value that follows from the counter alone, it also builds those of all
/// rounds, stacked. Most of these stay unread.
class Projector {
 public:
  Projector(Graph& graph, const Invariance& invariance, Rounds rounds)
      : graph_(graph), builder_(graph), invariance_(invariance), rounds_(rounds) {}

  /// Adds a node that varies and that each round runs, or what takes its place. Says if it is the latter.
  bool add(const Node& node) {
    builder_.set_origin(node.origin);
    if (const auto* require = node.as<primitive::Require>()) note_check(require->condition);
    if (node.definition.defined() && can_stack(node.output())) {
      if (const Value result = node.is<primitive::MatMul>() ? projected(node) : Value(); result.defined()) {
        reshape(result, graph_.shape(node.output()));
        graph_.nodes.back().outputs = node.outputs;
        return true;
      }
      if (!node.definition->contains(Op::reduce)) stack(node);
      const auto* concat = node.as<primitive::Concat>();
      if (concat != nullptr && concat->axis + 1 == std::ssize(graph_.shape(node.output())))
        parts_.emplace(node.output(), node.inputs);
    }
    graph_.nodes.push_back(node);
    return false;
  }

 private:
  struct Stack {
    Value rounds;
    int64_t picked = 0;  ///< how many elements a round picks to make its value from
  };

  [[nodiscard]] int64_t elements_of(ValueId value) const {
    return estimate(element_count(graph_.shape(value)));
  }

  [[nodiscard]] bool can_stack(ValueId value) const {
    constexpr int64_t most_elements = int64_t{1} << 36;
    const Shape& shape = graph_.shape(value);
    return shape.size() < Builder::highest_rank && elements_of(value) > 0 &&
           elements_of(value) <= most_elements / std::max<int64_t>(estimate(rounds_.count), 1) &&
           std::ranges::none_of(shape, [&](Expr size) { return invariance_.varies(size); });
  }

  void note_check(Expr condition) {
    for (const Expr test : conjuncts_of(condition)) {
      if (invariance_.varies(test) && !invariance_.varies(test, rounds_.counter)) is_safe_ = is_safe_ && test;
    }
  }

  void stack(const Node& node) {
    if (invariance_.varies(node.definition, rounds_.counter)) return;
    int64_t picked = 0;
    for (const ValueId input : node.inputs) {
      if (!invariance_.varies(input)) continue;
      if (!stacks_.contains(input)) return;
      picked = std::max(picked, stacks_.at(input).picked);
    }
    const int64_t elements = elements_of(node.output());
    const auto picks = [&](Expr index) {
      return index->contains(Op::element) ? picked > 0 : advances(index, rounds_.counter);
    };
    for (const Expr read : elements_read(node.definition)) {
      if (std::ranges::any_of(read->operands, picks)) picked = std::max(picked, elements);
    }
    if (elements > most_growth * std::max<int64_t>(picked, 1)) return;

    const Shape shape = concatenated({rounds_.count}, graph_.shape(node.output()));
    const Value rounds = compute(builder_, shape, [&](const Exprs& i) {
      const Expr value =
          instantiate(graph_, node, node.definition, part_of(i, 1), [&](ValueId input, const Exprs& at) {
            return stacks_.contains(input) ? stacks_.at(input).rounds(concatenated({i[0]}, at))
                                           : Value(builder_, input)(at);
          });
      // A round that a check will stop may pick what is not there.
      return substitute(when(is_safe_, value, cast(value.dtype(), 0)), rounds_.counter, i[0]);
    });
    stacks_.emplace(node.output(), Stack{rounds, picked});
  }

  [[nodiscard]] int64_t picked_for(ValueId value) const {
    return stacks_.contains(value) ? stacks_.at(value).picked : 0;
  }

  /// Undefined unless one operand is an invariant matrix, and the other is picked, at least in part.
  Value projected(const Node& product) {
    const Value left(builder_, product.inputs[0]);
    const Value right(builder_, product.inputs[1]);
    const ValueId result = product.output();
    const auto is_matrix = [&](Value x) { return x.rank() == 2 && !invariance_.varies(x.id()); };
    const auto pays = [&](int64_t picked) { return elements_of(result) <= most_growth * picked; };
    const auto this_round = [&](Value rounds, Value picker) {
      stacks_.emplace(result, Stack{rounds, picked_for(picker.id())});
      return entry_of(rounds, 0, rounds_.counter);
    };
    if (!is_float(product.definition.dtype())) return {};
    if (is_matrix(right) && pays(picked_for(left.id())))
      return this_round(matmul(stacks_.at(left.id()).rounds, right), left);
    if (is_matrix(left) && pays(picked_for(right.id()))) {
      const Value rows = swap_axes(stacks_.at(right.id()).rounds, -1, -2);
      return this_round(swap_axes(matmul(rows, swap_axes(left, 0, 1)), -1, -2), right);
    }
    const auto parts = parts_.find(left.id());
    if (!is_matrix(right) || parts == parts_.end() || is_quantized(right)) return {};
    return projected_in_parts(parts->second, right, pays);
  }

  /// The parts that are picked multiply their rows of `weights`, and those between them theirs.
  Value projected_in_parts(std::span<const ValueId> parts, Value weights,
                           const std::function<bool(int64_t)>& pays) {
    const auto is_ahead = [&](ValueId part) { return pays(picked_for(part)); };
    if (std::ranges::none_of(parts, is_ahead)) return {};
    Value total;
    Expr depth = 0;
    for (auto part = parts.begin(); part != parts.end();) {
      const bool are_ahead = is_ahead(*part);
      Values run;
      for (; part != parts.end() && is_ahead(*part) == are_ahead; ++part)
        run.push_back(are_ahead ? stacks_.at(*part).rounds : Value(builder_, *part));
      const Value rows = concat(run, -1);
      Value term = matmul(rows, slice(weights, 0, depth, rows.dim(-1)));
      if (are_ahead) term = entry_of(term, 0, rounds_.counter);
      total = total.defined() ? total + term : term;
      depth = depth + rows.dim(-1);
    }
    return total;
  }

  Graph& graph_;
  Builder builder_;
  const Invariance& invariance_;
  Rounds rounds_;
  Expr is_safe_ = true;  ///< whether a round passes its checks so far
  std::unordered_map<ValueId, Stack> stacks_;
  std::unordered_map<ValueId, std::vector<ValueId>> parts_;  ///< of each concatenation along the last axis
};

void project_in(Graph& graph, size_t start, const std::unordered_set<Expr>& changing, Changes& changes) {
  const std::span<const Node> nodes = graph.nodes;
  const std::vector<Node> body(nodes.begin() + static_cast<ptrdiff_t>(start) + 1, nodes.end() - 1);
  if (std::ranges::none_of(body, &Node::is<primitive::MatMul>)) return;
  const Invariance invariance(graph, body, changing);
  const std::optional<Rounds> rounds = rounds_of(nodes.first(start + 1), body, invariance);
  if (!rounds) return;

  const Node end = nodes.back();
  graph.nodes.resize(start + 1);
  const size_t earlier_changes = changes.size();
  Projector projector(graph, invariance, *rounds);
  for (size_t position = 0; position < body.size(); ++position) {
    if (invariance.is_invariant(position) ||
        !std::ranges::binary_search(invariance.unconditional(), position)) {
      graph.nodes.push_back(body[position]);
    } else if (projector.add(body[position])) {
      changes.push_back({Change::Kind::projected, body[position].origin});
    }
  }
  if (changes.size() == earlier_changes) {
    graph.nodes.resize(start + 1);
    std::ranges::copy(body, std::back_inserter(graph.nodes));
  }
  graph.nodes.push_back(end);
}

}  // namespace

Changes project_inputs(Graph& graph, const PassContext& context) {
  Changes changes;
  const std::unordered_set<Expr> changing = changing_sizes(graph);
  for_each_loop(graph, [&](size_t start) { project_in(graph, start, changing, changes); });
  if (changes.empty()) return changes;
  clean_up(graph, {});  // what these two do is a part of each projection
  hoist_invariants(graph, context);
  return changes;
}

}  // namespace ingot
