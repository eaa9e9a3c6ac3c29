#include "compiler/plan/memory_plan.hpp"

#include <ingot/library.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/ir/graph/external_function.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// Steps from the first that touches a value to the last that may.
struct Lifetime {
  size_t first = SIZE_MAX;
  size_t last = 0;
};

std::vector<Lifetime> lifetimes_of(const Graph& graph, const Program& program) {
  struct Scope {
    size_t begin;
    bool is_loop;
    std::vector<ValueId> needed_throughout;
  };
  std::vector<Scope> scopes;
  std::vector<Lifetime> lifetimes(graph.values.size());
  for (size_t now = 0; now < program.steps.size(); ++now) {
    for (const Touch touch : touches_of(program.steps[now])) {
      Lifetime& lifetime = lifetimes[touch.value];
      lifetime = {std::min(lifetime.first, now), now};
      // What a loop takes from outside, its next round needs too.
      const auto loop = std::ranges::find_if(
          scopes, [&](const Scope& scope) { return scope.is_loop && scope.begin > lifetime.first; });
      if (loop != scopes.end()) loop->needed_throughout.push_back(touch.value);
    }
    const Step& step = program.steps[now];
    if (is_node<primitive::If, primitive::Loop>(step))
      scopes.push_back({now, is_node<primitive::Loop>(step)});
    if (is_node<primitive::End>(step)) {
      for (const ValueId value : scopes.back().needed_throughout) lifetimes[value].last = now;
      scopes.pop_back();
    }
  }
  return lifetimes;
}

/// Best fit, with neighbouring gaps merged. The same few addresses come up again and again, so they stay in
/// cache.
class Arena {
 public:
  int64_t take(int64_t bytes) {
    const auto fitting = by_size_.lower_bound({bytes, 0});
    const int64_t offset = fitting == by_size_.end() ? top_ : fitting->second;
    if (fitting == by_size_.end()) {
      if (__builtin_add_overflow(top_, bytes, &top_)) {
        refuse("the model's tensors overflow any machine's memory");
      }
      peak_ = std::max(peak_, top_);
    } else if (const int64_t size = remove_gap(offset); size > bytes) {
      add_gap(offset + bytes, size - bytes);
    }
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (by_offset_.contains(offset + bytes)) bytes += remove_gap(offset + bytes);
    if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
      if (--before; before->first + before->second == offset) {
        offset = before->first;
        bytes += remove_gap(offset);
      }
    }
    if (offset + bytes == top_) {
      top_ = offset;
    } else {
      add_gap(offset, bytes);
    }
  }

  [[nodiscard]] int64_t peak() const { return peak_; }

 private:
  void add_gap(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  int64_t remove_gap(int64_t offset) {
    const int64_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t top_ = 0;
  int64_t peak_ = 0;
};

}  // namespace

MemoryPlan plan_memory(const Graph& graph, const Program& program) {
  std::vector<Lifetime> lifetimes = lifetimes_of(graph, program);
  for (const Port& port : graph.inputs) lifetimes[port.value] = {};
  for (const Port& port : graph.outputs) lifetimes[port.value] = {};
  for (const ValueId value : kept_values(graph)) lifetimes[value] = {};
  for (const ValueId record : program.fault_records) lifetimes[record] = {0, program.steps.size() - 1};
  std::vector<std::vector<ValueId>> born(program.steps.size());
  std::vector<std::vector<ValueId>> dead(program.steps.size());
  for (ValueId value = 0; value < std::ssize(lifetimes); ++value) {
    if (lifetimes[value].first == SIZE_MAX || graph[value].constant) continue;
    born[lifetimes[value].first].push_back(value);
    dead[lifetimes[value].last].push_back(value);
  }

  const int64_t guard = program.guard_bytes;
  const auto fixed_bytes = [&](ValueId value) {
    std::optional<int64_t> bytes = graph[value].type.bytes().as_integer();
    if (bytes) bytes = round_up(std::max<int64_t>(*bytes, 1), int64_t{INGOT_BUFFER_ALIGNMENT}) + 2 * guard;
    return bytes;
  };
  MemoryPlan plan;
  struct Memory {
    Arena arena;
    std::vector<int64_t> free_blocks;
  };
  Memory host;
  Memory gpu;
  for (size_t now = 0; now < program.steps.size(); ++now) {
    for (const ValueId value : born[now]) {
      auto& [arena, free_blocks] = program.is_on_gpu(value) ? gpu : host;
      if (const auto bytes = fixed_bytes(value)) {
        plan.offsets[value] = arena.take(*bytes) + guard;
        continue;
      }
      if (free_blocks.empty()) free_blocks.push_back(plan.block_count++);
      plan.blocks[value] = free_blocks.back();
      free_blocks.pop_back();
    }
    for (const ValueId value : dead[now]) {
      auto& [arena, free_blocks] = program.is_on_gpu(value) ? gpu : host;
      if (const auto bytes = fixed_bytes(value)) {
        arena.give_back(plan.offsets[value] - guard, *bytes);
      } else {
        free_blocks.push_back(plan.blocks[value]);
      }
    }
  }
  plan.arena_bytes = host.arena.peak();
  plan.gpu_arena_bytes = gpu.arena.peak();
  return plan;
}

}  // namespace ingot
