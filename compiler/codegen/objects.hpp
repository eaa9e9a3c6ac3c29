// From kernels to object files.
#pragma once

#include <string>
#include <vector>

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

inline constexpr auto weights_section = ".ingot.weights";

/// The kernels for one target.
struct KernelSet {
  const Target& target;
  const std::vector<Kernel>& kernels;
  /// Of each kernel. Past the first few hundred, brief ones are compiled for the speed of compiling: a graph
  /// of thousands of small nodes would take many seconds more to save a few microseconds.
  const std::vector<bool>& is_brief;
};

/// What the library's table holds beside the kernels.
struct TableContent {
  int64_t weight_bytes = 0;
  std::vector<std::string> features;
  std::string gpu_code;
  std::vector<std::string> functions;  ///< external ones; each is null unless it gets linked in
};

struct ObjectOptions {
  bool optimizes = true;
  bool keeps_llvm_text = false;
  bool keeps_assembly = false;
};

struct Objects {
  std::vector<std::string> files;  ///< their contents
  std::string llvm_text;
  std::string assembly;
};

/// The CPU's kernels, compiled on all cores, and the library's table. The table's graph hash is zero,
/// and its weights are a placeholder in `weights_section`. The bytes don't depend on the number of cores.
Objects compile_objects(const std::vector<KernelSet>& sets, const TableContent& table,
                        const ObjectOptions& options);

/// An object file with nothing in it.
std::string empty_object(const Target& target);

}  // namespace ingot
