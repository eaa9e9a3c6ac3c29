// From a module's kernels to object files, and from those to a library.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/plan/module.hpp"

namespace ingot {

inline constexpr auto weights_section = ".ingot.weights";

struct ObjectOptions {
  bool optimizes = true;
  bool keeps_llvm_text = false;
  bool keeps_assembly = false;
  bool calls_libm = false;  ///< as the reference does: a pair at -O0
};

/// What a standalone model takes beside its weights and its arena.
struct CodeFootprint {
  int64_t code_bytes = 0;  ///< with its constants
  int64_t static_bytes = 0;
  int64_t stack_bytes = 0;  ///< at most, in a run on one thread
};

struct Objects {
  std::vector<std::string> files;  ///< their contents
  std::string gpu_code;            ///< PTX or OpenCL C; empty if no kernel runs on a GPU
  std::string llvm_text;           ///< that the PTX came from, or else the CPU's
  std::string assembly;
  std::optional<CodeFootprint> footprint;  ///< of a standalone model in machine code
};

/// The CPU's kernels, compiled on all cores, and the library's table, with the GPU's. The table's graph hash
/// is zero, and its weights are a placeholder in `weights_section`. The bytes don't depend on the number of
/// cores.
Objects compile_objects(const Module& module, const ObjectOptions& options);

/// An object file with nothing in it.
std::string empty_object(const Target& target);

/// An object file with only a standalone model's weights: so many zeros, read-only and aligned to their size.
std::string weights_object(const Module& module);
inline constexpr int placeholder_bytes = 64;

/// The bytes of a shared library that needs only libm and libc, and libstdc++ if it calls the text library.
/// Its last segment holds `weights_section` alone, at an address that is a multiple of `weights_alignment`.
/// The module's external functions may come from `link_files`, a user's object files and archives.
std::string link_library(const Module& module, const std::vector<std::string>& objects,
                         int64_t weights_alignment, const std::vector<std::string>& link_files);

}  // namespace ingot
