#include "compiler/plan/memory_check.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "compiler/ir/expr/bounds.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/expr/running_totals.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

constexpr ValueId nobody = -1;
constexpr size_t never = SIZE_MAX;

std::string label_of(const Graph& graph, ValueId value) {
  return graph[value].name.empty() ? fmt::format("%{}", value) : in_quotes(graph[value].name);
}

/// A value moves in at the first step that touches it, and evicts all that lie in its way. No later write
/// brings it back, since that may cover only a part, or stand in a branch that is not taken. So following
/// both arms of a branch in turn misses nothing. A loop is followed a second time with the loops inside it
/// run once, which takes time in proportion to the steps times their depth.
class Rehearsal {
 public:
  Rehearsal(const Graph& graph, const Program& program, const MemoryPlan& plan)
      : graph_(graph),
        program_(program),
        plan_(plan),
        is_elsewhere_(graph.values.size()),
        first_step_(graph.values.size(), never),
        evicted_by_(graph.values.size(), nobody),
        block_tenants_(plan.block_count, nobody) {
    for (const Port& port : graph.inputs) is_elsewhere_[port.value] = true;
    for (const Port& port : graph.outputs) is_elsewhere_[port.value] = true;
    for (const ValueId value : kept_values(graph)) is_elsewhere_[value] = true;
  }

  void run() {
    for (const ValueId record : program_.fault_records) {
      first_step_[record] = program_.steps.size();
      move_in(record);
    }
    std::vector<size_t> open;  // where each loop starts, and `never` for a branch
    for (size_t step = 0; step < program_.steps.size(); ++step) {
      follow(step);
      if (is_node<primitive::If>(program_.steps[step])) open.push_back(never);
      if (is_node<primitive::Loop>(program_.steps[step])) open.push_back(step);
      if (!is_node<primitive::End>(program_.steps[step])) continue;
      for (size_t again = open.back(); again < step; ++again) follow(again);
      open.pop_back();
    }
    for (const ValueId record : program_.fault_records) require_intact(record);
  }

 private:
  struct Tenant {
    int64_t end;
    ValueId value;
  };

  void follow(size_t step) {
    const std::vector<Touch> touches = touches_of(program_.steps[step]);
    const Node* node = node_of(program_.steps[step]);
    const auto* append = node != nullptr ? node->as<primitive::Append>() : nullptr;
    const bool keeps_content = append != nullptr && append->offset != 0;
    for (const auto [value, writes] : touches) {
      if (graph_[value].constant || is_elsewhere_[value]) continue;
      const bool is_new = first_step_[value] == never;
      if (is_new) first_step_[value] = step;
      if (is_new || (first_step_[value] == step && !keeps_content)) move_in(value);
    }
    for (const Touch touch : touches) require_intact(touch.value);
  }

  void require_intact(ValueId value) const {
    if (evicted_by_[value] != nobody)
      fault(value, "is still needed when it is written over by", evicted_by_[value]);
  }

  void move_in(ValueId value) {
    if (graph_[value].embedding)
      fault(value, "has memory of its own, but is a part of", graph_[value].embedding->whole);
    if (plan_.offsets.contains(value) == plan_.blocks.contains(value))
      bug(label_of(graph_, value) + " must lie either in an arena or in a block");
    plan_.blocks.contains(value) ? move_into_block(value) : move_into_arena(value);
    evicted_by_[value] = nobody;
  }

  void move_into_block(ValueId value) {
    const int64_t block = plan_.blocks.at(value);
    if (block < 0 || block >= plan_.block_count)
      bug(label_of(graph_, value) + " is in a block that does not exist");
    const ValueId tenant = std::exchange(block_tenants_[block], value);
    if (tenant == nobody) return;
    if (program_.is_on_gpu(tenant) != program_.is_on_gpu(value))
      fault(value, "shares a block across devices with", tenant);
    evicted_by_[tenant] = value;
  }

  void move_into_arena(ValueId value) {
    const bool is_on_gpu = program_.is_on_gpu(value);
    const std::optional<int64_t> bytes = graph_[value].type.bytes().as_integer();
    const int64_t begin = plan_.offsets.at(value) - program_.guard_bytes;
    const int64_t room = (is_on_gpu ? plan_.gpu_arena_bytes : plan_.arena_bytes) - begin;
    if (!bytes || begin < 0 || *bytes > room - 2 * program_.guard_bytes)
      bug(label_of(graph_, value) + " does not fit in its arena");
    const int64_t end = begin + *bytes + 2 * program_.guard_bytes;
    if (end <= begin) return;

    auto& tenants = arenas_[is_on_gpu ? 1 : 0];
    auto tenant = tenants.lower_bound(begin);
    if (tenant != tenants.begin() && std::prev(tenant)->second.end > begin) --tenant;
    for (; tenant != tenants.end() && tenant->first < end; tenant = tenants.erase(tenant))
      evicted_by_[tenant->second.value] = value;
    tenants.emplace(begin, Tenant{end, value});
  }

  [[noreturn]] void fault(ValueId value, std::string_view relation, ValueId other) const {
    bug(fmt::format("{} {} {}", label_of(graph_, value), relation, label_of(graph_, other)));
  }

  const Graph& graph_;
  const Program& program_;
  const MemoryPlan& plan_;
  std::vector<bool> is_elsewhere_;  ///< in memory that the planner does not hand out
  std::vector<size_t> first_step_;
  std::vector<ValueId> evicted_by_;
  std::vector<ValueId> block_tenants_;
  std::array<std::map<int64_t, Tenant>, 2> arenas_;  ///< by their first bytes, on the host and on the GPU
};

/// Each part must start where the one before it ends, and fill the whole along the other axes.
void check_parts(const Graph& graph, const Node& concat) {
  const auto axis = static_cast<size_t>(concat.as<primitive::Concat>()->axis);
  const Shape& whole = graph.shape(concat.output());
  const auto expect = [&](bool holds, ValueId part) {
    if (!holds) {
      bug(fmt::format("{} does not lie beside the other parts of {}", label_of(graph, part),
                      label_of(graph, concat.output())));
    }
  };
  Exprs start(whole.size(), 0);
  Exprs lengths;
  for (const ValueId part : concat.inputs) lengths.push_back(graph.shape(part)[axis]);
  const Exprs ends = running_totals(lengths);
  for (auto end = ends.begin(); const ValueId part : concat.inputs) {
    const std::optional<Embedding>& embedding = graph[part].embedding;
    Shape slot = whole;
    slot[axis] = graph.shape(part)[axis];
    expect(embedding && embedding->whole == concat.output() && embedding->start == start, part);
    // Sizes that are spelled differently may still be equal: a check step of the plan sees to that.
    for (size_t i = 0; i < slot.size(); ++i) expect(!provably_le(slot[i] + 1, graph.shape(part)[i]), part);
    start[axis] = *++end;
  }
  expect(!provably_le(whole[axis] + 1, start[axis]) && !provably_le(start[axis] + 1, whole[axis]),
         concat.inputs.back());
}

bool is_in_scratch(const Buffer& buffer) {
  return buffer.scope == Scope::scratch || buffer.scope == Scope::header;
}

/// Gives each free size a small value of its own, from `least` on.
void check_scratch_at(const Call& call, const Exprs& offsets, int64_t least) {
  constexpr uint64_t spread = 7;
  Rewriter sample =
      replacing(Op::size, [&](Expr size) { return least + static_cast<int64_t>(size->hash % spread); });
  Rewriter pass_sizes = substituting(call.kernel.sizes, call.sizes);
  const auto value_of = [&](Expr formula) { return sample(formula).as_integer().value(); };
  struct Range {
    int64_t begin;
    int64_t end;
    std::string_view name;
  };
  std::vector<Range> ranges;
  for (size_t i = 0; i < call.kernel.buffers.size(); ++i) {
    const Buffer& buffer = call.kernel.buffers[i];
    if (!is_in_scratch(buffer)) continue;
    const int64_t begin = value_of(pass_sizes(offsets[i]));
    const int64_t bytes = value_of(pass_sizes(buffer.extent)) * size_of(buffer.dtype);
    if (bytes < 0) return;  // no run has these sizes
    if (bytes > 0) ranges.push_back({begin, begin + bytes, buffer.name});
  }
  ranges.push_back({value_of(call.scratch_bytes), INT64_MAX, "the memory after it"});
  std::ranges::sort(ranges, {}, &Range::begin);
  Range before{INT64_MIN, 0, "the memory before it"};
  for (const Range& range : ranges) {
    if (range.begin < before.end) {
      bug(fmt::format("in the scratch memory of the kernel {}, {} overlaps {}", call.kernel.name, before.name,
                      range.name));
    }
    before = range;
  }
}

}  // namespace

void check_scratch(const Call& call, const Exprs& offsets) {
  if (std::ranges::none_of(call.kernel.buffers, is_in_scratch)) return;
  for (const int64_t least : {1, 14, 61}) check_scratch_at(call, offsets, least);
}

void check_memory(const Graph& graph, const Program& program, const MemoryPlan& plan) {
  const auto is_embedded = [&](ValueId part) { return graph[part].embedding.has_value(); };
  for (const Node& node : graph.nodes) {
    if (node.is<primitive::Concat>() && std::ranges::any_of(node.inputs, is_embedded))
      check_parts(graph, node);
  }
  for (const Step& step : program.steps) {
    if (const auto* launch = std::get_if<Launch>(&step))
      check_scratch(launch->call, scratch_offsets(launch->call.kernel));
  }
  Rehearsal(graph, program, plan).run();
}

}  // namespace ingot
