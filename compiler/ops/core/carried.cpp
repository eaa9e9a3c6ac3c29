#include "compiler/ops/core/carried.hpp"

#include <algorithm>
#include <cstdlib>

#include "compiler/ir/graph/definition.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"

namespace ingot {
namespace {

bool counts(Course course) { return course == Course::counts_up || course == Course::counts_down; }

}  // namespace

Carried::Carried(Value initial, const TensorType& type, Course course, Assignment& entry)
    : initial_(initial), course_(course) {
  // What was found of a loop in a function may not fit this call of it.
  const bool has_changing_rows = initial.rank() > 0 && type.shape[0] != initial.dim(0);
  if (counts(course) && !start()) course_ = Course::general;
  if (course == Course::queues && !has_changing_rows) course_ = Course::general;
  if (course == Course::grows &&
      (!has_changing_rows || part_of(type.shape, 1) != part_of(initial.shape(), 1)))
    course_ = Course::general;
  if (course_ == Course::invariant || counts(course_)) return;

  Builder& graph = initial.builder();
  variable_ = graph.variable(type);
  entry.set(variable_, course_ == Course::grows ? joined_rows({}, initial) : initial);
  if (course_ == Course::queues) {
    first_ = graph.fresh_size();
    entry.set(first_, 0);
  }
}

Value Carried::enter(Expr round) {
  if (course_ == Course::queues) {
    // The rows move to the front once most are gone, which bounds both the memory and the copying.
    Builder& graph = initial_.builder();
    graph.add_step(primitive::If{2 * first_ > variable_.dim(0)});
    Assignment compaction;
    compaction.set(variable_, after(round));
    compaction.set(first_, 0);
    compaction.add_to(graph);
    graph.add_step(primitive::End{});
  }
  return current_ = after(round);
}

Value Carried::after(Expr rounds) const {
  switch (course_) {
    case Course::general: return variable_;
    case Course::invariant: return initial_;
    case Course::queues: return slice(variable_, 0, first_, max(variable_.dim(0) - first_, 0));
    case Course::grows: return concat({initial_, variable_}, 0, initial_.shape());
    default: return literal(initial_.builder(), initial_.dtype(), initial_.shape(), {*count_after(rounds)});
  }
}

std::optional<Expr> Carried::start() const {
  constexpr int64_t farthest = 1 << 15;  // from where it is still a formula of sizes in 32 bits
  const DType dtype = initial_.dtype();
  if ((dtype != DType::int32 && dtype != DType::int64) || element_count(initial_.shape()) != 1) return {};
  const std::optional<Expr> known = initial_.builder().known_element(initial_.id(), 0);
  if (!known) return {};
  const int64_t number = known->as_integer().value_or(0);
  return -farthest < number && number < farthest ? as_size_formula(*known) : std::nullopt;
}

std::optional<Expr> Carried::count_after(Expr rounds) const {
  const std::optional<Expr> from = start();
  if (!from) return {};
  return cast(initial_.dtype(), course_ == Course::counts_up ? *from + rounds : *from - rounds);
}

std::optional<Course> Carried::counting_to(Value next) const {
  const Node* node = start() && next.shape() == initial_.shape() ? producer_of(next) : nullptr;
  if (node == nullptr || !node->is<primitive::Map>()) return {};
  const Builder& graph = next.builder();
  const Expr old = ingot::variable("old", initial_.dtype());
  const Expr value =
      instantiate(graph.graph(), *node, node->definition, Exprs(next.rank(), 0),
                  [&](ValueId input, const Exprs& indices) {
                    if (input == variable_.id()) return old;
                    return graph.known_element(input, 0).value_or(Value(next.builder(), input)(indices));
                  });
  if (value == old + 1 || value == 1 + old) return Course::counts_up;
  if (value == old - 1 || value == old + -1) return Course::counts_down;
  return {};
}

std::vector<Rows> Carried::held_rows_in(Value next) const {
  if (next.rank() == 0 || variable_.dim(0) == initial_.dim(0)) return {};
  std::vector<Rows> runs = rows_in(next);
  if (course_ == Course::grows) {
    const std::vector<Rows> all = rows_in(current_);
    if (std::ranges::mismatch(all, runs).in1 != all.end()) return {};
    runs.erase(runs.begin(), runs.begin() + std::ssize(all) - 1);
  }
  if (runs[0].source.id() != variable_.id()) return {};
  return runs;
}

Course Carried::course_to(Value next, Expr round, bool is_nested) const {
  const auto keeps_if = [&](bool holds) { return holds ? course_ : Course::general; };
  if (course_ == Course::invariant) return keeps_if(next.id() == initial_.id());
  if (counts(course_)) {
    return keeps_if(next.shape() == initial_.shape() &&
                    next.builder().known_element(next.id(), 0) == count_after(round + 1));
  }
  const std::vector<Rows> runs = held_rows_in(next);
  if (course_ != Course::general) return keeps_if(!runs.empty());

  if (next.id() == variable_.id()) return Course::invariant;
  if (runs.empty()) return counting_to(next).value_or(Course::general);
  if (runs[0].first != 0) return Course::queues;
  // The outer loop can then add just the new rows to its own variable.
  const bool grows = is_nested && runs[0].count == variable_.dim(0) && !initial_.dim(0).is(Op::constant);
  return grows ? Course::grows : Course::general;
}

std::vector<Carried::Addition> Carried::leave(Value next, const std::unordered_set<ValueId>& variables,
                                              Assignment& exit) const {
  if (!variable_.defined() || next.id() == current_.id()) return {};
  const auto set_aside = [&](Value x) { return variables.contains(x.id()) ? copy(x) : x; };
  const std::vector<Rows> runs = held_rows_in(next);
  if (runs.empty() || (course_ == Course::general && runs[0].first != 0)) {
    exit.set(variable_, set_aside(next));
    return {};
  }
  std::vector<Addition> additions;
  Expr end = runs[0].first + runs[0].count;
  for (const auto& [source, first, count] : std::span(runs).subspan(1)) {
    additions.push_back(
        {set_aside(slice(source, 0, first, count)), end * element_count(part_of(next.shape(), 1))});
    end = end + count;
  }
  exit.set(variable_.dim(0), end);
  if (course_ == Course::queues) exit.set(first_, runs[0].first);
  return additions;
}

}  // namespace ingot
