// Writes the .so: the linked code, and after it the weights, which pass through neither LLVM nor LLD.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/plan/weights.hpp"
#include "compiler/support/output_files.hpp"

namespace ingot {

/// What the address of `bytes` of weights, and their offset in the file, should be a multiple of.
int64_t weights_alignment(int64_t bytes);

/// <ingot/library.h> defines a checksum.
struct LibraryChecksums {
  uint64_t code = 0;  ///< of all that comes before the weights
  uint64_t code_bytes = 0;
  uint64_t weights = 0;
};

/// Appends the library to an empty file, with zeros for the hash of its graph.
LibraryChecksums write_library(PendingFile& file, std::string linked, const Weights& weights);

/// Where that hash belongs in the file.
uint64_t graph_hash_offset(std::string_view linked);

/// Whether write_library wrote it, though it may have been cut short since.
bool is_compiled_library(std::string_view content);

}  // namespace ingot
