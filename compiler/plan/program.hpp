// All that a graph does, in order: kernel calls, with the steps of the plan between them.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#include "compiler/schedule/call.hpp"

namespace ingot {

struct Launch {
  size_t kernel = 0;
  Call call;  ///< of its kernel, only the buffers are left
};

/// A copy of a whole value between the GPU and its host.
struct Transfer {
  ValueId from = 0;
  ValueId to = 0;
};

using Step = std::variant<Launch, Transfer, const Node*>;

/// Null unless the step is a node.
inline const Node* node_of(const Step& step) {
  const auto* node = std::get_if<const Node*>(&step);
  return node != nullptr ? *node : nullptr;
}

/// Whether the step is a node of one of these kinds.
template <class... Kinds>
bool is_node(const Step& step) {
  return node_of(step) != nullptr && node_of(step)->is<Kinds...>();
}

struct Program {
  std::string name_suffix;      ///< tells its kernels from those for other CPUs
  std::vector<Kernel> kernels;  ///< each once, under a name of its own
  std::vector<bool> is_brief;   ///< of each kernel: whether every call of it takes a few microseconds at most
  std::vector<Step> steps;
  bool has_gpu = false;
  std::unordered_set<ValueId> host_values;  ///< with a GPU, the values that are not in its memory
  std::vector<ValueId> fault_records;       ///< never overwritten: a GPU's errors surface much later
  int64_t guard_bytes = 0;                  ///< kept free before and after each value that is not a port

  /// Starts from the kernels of an earlier program, so that the two share one table.
  void inherit_kernels(const Program& earlier);
  void add(Call call);
  [[nodiscard]] bool is_on_gpu(ValueId value) const { return has_gpu && !host_values.contains(value); }

 private:
  std::unordered_map<std::string, size_t> kernel_numbers_;
};

/// A use of a value's memory by a step.
struct Touch {
  ValueId value = 0;
  bool writes = false;
};
std::vector<Touch> touches_of(const Step& step);

}  // namespace ingot
