// Writes the .so: the linked code, and after it the weights, which pass through neither LLVM nor LLD.
#pragma once

#include <cstdint>
#include <ingot/plan.hpp>
#include <string>
#include <string_view>

#include "compiler/ir/plan/weights.hpp"
#include "compiler/support/output_files.hpp"

namespace ingot {

/// What the address of `bytes` of weights, and their offset in the file, should be a multiple of.
int64_t weights_alignment(int64_t bytes);

/// Appends the library to an empty file, with zeros for the hash of its graph.
runtime::Checksums write_library(PendingFile& file, std::string linked, const Weights& weights);

/// Whether write_library wrote it, though it may have been cut short since.
bool is_compiled_library(std::string_view content);

}  // namespace ingot
