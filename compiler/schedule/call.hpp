// A scheduled group: its kernel, and what to call it with.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/graph/graph.hpp"
#include "compiler/schedule/choices.hpp"

namespace ingot {

using ByteSink = std::function<void(std::span<const std::byte>)>;

/// Weights in the order in which a kernel reads them. They are made piece by piece as the library is written,
/// so they are never in memory whole.
struct PackedWeights {
  std::string key;  ///< equal for equal contents
  int64_t bytes = 0;
  std::function<void(const ByteSink&)> write;
};

using Argument = std::variant<ValueId, PackedWeights>;

struct Call {
  Kernel kernel;
  std::vector<Argument> arguments;  ///< for the kernel's argument buffers
  Exprs sizes;                      ///< for its size variables
  Expr tasks;
  Expr scratch_bytes;
  std::vector<std::string> errors;  ///< what each status from 1 on means
  std::vector<std::string> nodes;   ///< of the model
  Expr flops = 0;
  Expr bytes = 0;           ///< that it must read or write, at most
  double needed_share = 1;  ///< of `flops`, by the kernel's algorithm
  int64_t spare_bytes = 0;  ///< of its packed weights, which only unusual data has it read
  std::vector<Knob> knobs;
};

}  // namespace ingot
