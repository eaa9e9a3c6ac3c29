// All that a graph does, in order: kernel calls, with the steps of the plan between them.
#pragma once

#include <unordered_map>
#include <variant>
#include <vector>

#include "compiler/schedule/call.hpp"

namespace ingot {

struct Launch {
  size_t kernel = 0;
  Call call;  ///< of its kernel, only the buffers are left
};

struct Program {
  std::vector<Kernel> kernels;  ///< each once, under a name of its own
  std::vector<bool> is_brief;   ///< of each kernel: whether every call of it takes a few microseconds at most
  std::vector<std::variant<Launch, const Node*>> steps;

  void add(Call call);

 private:
  std::unordered_map<std::string, size_t> kernel_numbers_;
};

/// A use of a value's memory by a step.
struct Touch {
  ValueId value = 0;
  bool writes = false;
};
std::vector<Touch> touches_of(const std::variant<Launch, const Node*>& step);

}  // namespace ingot
