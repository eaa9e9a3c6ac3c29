// From a module's kernels to object files.
#pragma once

#include <string>
#include <vector>

#include "compiler/ir/plan/module.hpp"

namespace ingot {

inline constexpr auto weights_section = ".ingot.weights";

struct ObjectOptions {
  bool optimizes = true;
  bool keeps_llvm_text = false;
  bool keeps_assembly = false;
};

struct Objects {
  std::vector<std::string> files;  ///< their contents
  std::string gpu_code;            ///< PTX or OpenCL C; empty if no kernel runs on a GPU
  std::string llvm_text;           ///< that the PTX came from, or else the CPU's
  std::string assembly;
};

/// The CPU's kernels, compiled on all cores, and the library's table, with the GPU's. The table's graph hash
/// is zero, and its weights are a placeholder in `weights_section`. The bytes don't depend on the number of
/// cores.
Objects compile_objects(const Module& module, const ObjectOptions& options);

/// An object file with nothing in it.
std::string empty_object(const Target& target);

}  // namespace ingot
