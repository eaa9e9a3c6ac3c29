#include "compiler/plan/links.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using End = Link::End;

/// A port of a link, as the first target's plan has it.
struct Side {
  const runtime::EntryPlan& plan;
  const runtime::Port& port;
  std::string label;

  [[nodiscard]] std::string type_text() const {
    const auto size_text = [](int64_t size) { return size < 0 ? "?" : std::to_string(size); };
    return fmt::format("{} [{}]", runtime::element_type_name(port.dtype),
                       join(plan.fixed_sizes(port), ", ", size_text));
  }
};

/// The sizes of an output whose rank varies are compared from the last.
bool agree(const Side& input, const Side& other) {
  const std::vector<int64_t> ours = input.plan.fixed_sizes(input.port);
  std::vector<int64_t> theirs = other.plan.fixed_sizes(other.port);
  if (other.port.rank && theirs.size() > ours.size())
    theirs.erase(theirs.begin(), theirs.end() - std::ssize(ours));
  return runtime::same_type(input.port.dtype, other.port.dtype) &&
         std::ranges::equal(ours, theirs, [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; });
}

/// Whether a run makes the axis longer, as it does a history. A broadcast, or a size that data decides, does
/// not count.
bool grows(Expr past, Expr next) {
  constexpr int64_t typical = 2;
  bool depends = false;
  for_each(Op::size, next, [&](Expr size) { depends = depends || size == past; });
  return depends && replacing(Op::size, [](Expr) -> Expr { return typical; })(next).as_integer() > typical;
}

class StateMaker {
 public:
  StateMaker(Module& module, const Link& link, std::span<const EntryGraph> entries)
      : module_(module), link_(link), entries_(entries) {}

  void run() {
    std::vector<Side> sides;
    for (const End& end : link_.inputs) sides.push_back(side_of(end, true));
    for (const End& end : link_.outputs) sides.push_back(side_of(end, false));
    const Side& first = sides.front();
    state_ = {link_.name, link_.outputs[0].port, first.port.dtype, first.plan.fixed_sizes(first.port)};
    for (const Side& input : std::span(sides).first(link_.inputs.size())) {
      for (const Side& other : sides) require_agreement(input, other);
      std::ranges::transform(state_.shape, input.plan.fixed_sizes(input.port), state_.shape.begin(),
                             std::ranges::max);
      if (input.port.cache) take_cache_axis(input.plan.caches[*input.port.cache].axis);
    }
    for (const End& input : link_.inputs) find_growing_axes(input);
    find_batch_axis();
    number(link_.inputs, &runtime::EntryPlan::inputs);
    number(link_.outputs, &runtime::EntryPlan::outputs);
    module_.states.push_back(std::move(state_));
  }

 private:
  [[nodiscard]] const runtime::Declaration* declaration_of(const End& end, bool is_input) const {
    const runtime::Interface& interface = module_.entries[end.entry].interface;
    const auto& declarations = is_input ? interface.inputs : interface.outputs;
    const auto found = std::ranges::find(declarations, end.port, &runtime::Declaration::name);
    return found != declarations.end() ? &*found : nullptr;
  }

  [[nodiscard]] Side side_of(const End& end, bool is_input) const {
    const Module::Entry& entry = module_.entries[end.entry];
    // Leaving out the input of a state already has a meaning.
    if (const auto* declaration = declaration_of(end, is_input);
        declaration == nullptr || !declaration->is_plain()) {
      refuse("{} cannot bind {}, which is a sequence or an optional, or has a default", link_.flag(),
             in_quotes(end.port));
    }
    const runtime::EntryPlan& plan = entry.plans[0];
    const auto& port =
        *std::ranges::find(is_input ? plan.inputs : plan.outputs, end.port, &runtime::Port::name);
    if (runtime::is_string(port.dtype))
      refuse("{} cannot bind {}, which holds strings", link_.flag(), in_quotes(end.port));
    const std::string owner = module_.entries.size() > 1 ? " of " + in_quotes(entry.name) : "";
    return {plan, port, fmt::format("{} {}{}", is_input ? "input" : "output", in_quotes(end.port), owner)};
  }

  void require_agreement(const Side& input, const Side& other) const {
    if (agree(input, other)) return;
    refuse("{} cannot bind {} to {}: the one is {}, and the other {}", link_.flag(), other.label, input.label,
           other.type_text(), input.type_text());
  }

  void take_cache_axis(size_t axis) {
    if (state_.axis.value_or(axis) != axis)
      refuse("two entries extend the cache {} along different axes", in_quotes(link_.name));
    state_.axis = axis;
  }

  void find_growing_axes(const End& input) {
    const auto output = std::ranges::find(link_.outputs, input.entry, &End::entry);
    if (output == link_.outputs.end() || state_.axis) return;
    const Graph& graph = *entries_[input.entry].graph;
    const Shape& past = graph.shape(std::ranges::find(graph.inputs, input.port, &Port::name)->value);
    const Shape& next = graph.shape(std::ranges::find(graph.outputs, output->port, &Port::name)->value);
    for (size_t axis = 0; next.size() == past.size() && axis < past.size(); ++axis) {
      if (grows(past[axis], next[axis]) && std::ranges::count(state_.growing_axes, axis) == 0)
        state_.growing_axes.push_back(axis);
    }
  }

  /// Of a recurrent state in a file that names no dimension: its only free one.
  void find_batch_axis() {
    const End& input = link_.inputs[0];
    const runtime::Declaration::Shape& declared = declaration_of(input, true)->shape;
    if (state_.axis || !declared || declared->size() != state_.shape.size() ||
        std::ranges::count(link_.outputs, input.entry, &End::entry) == 0) {
      return;
    }
    std::vector<size_t> free;
    for (size_t axis = 0; axis < state_.shape.size(); ++axis) {
      if (state_.shape[axis] < 0 && std::ranges::count(state_.growing_axes, axis) == 0) free.push_back(axis);
    }
    if (free.size() == 1 && (*declared)[free[0]] == runtime::Declaration::Dimension(""))
      state_.batch_axis = free[0];
  }

  void number(const std::vector<End>& ends, std::vector<runtime::Port> runtime::EntryPlan::* ports) {
    for (const End& end : ends) {
      for (runtime::EntryPlan& plan : module_.entries[end.entry].plans)
        std::ranges::find(plan.*ports, end.port, &runtime::Port::name)->state = module_.states.size();
    }
  }

  Module& module_;
  const Link& link_;
  std::span<const EntryGraph> entries_;
  runtime::StatePlan state_{};
};

}  // namespace

void add_states(Module& module, std::span<const Link> links, std::span<const EntryGraph> entries) {
  for (const Link& link : links) StateMaker(module, link, entries).run();
}

}  // namespace ingot
