// Writes the .so: the linked code, and after it the weights, which pass through neither LLVM nor LLD.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/artifact/weights.hpp"
#include "compiler/support/files.hpp"

namespace ingot {

/// What the address of `bytes` of weights, and their offset in the file, should be a multiple of.
int64_t weights_alignment(int64_t bytes);

/// Appends the library to an empty file. Gives a digest of its code and weights.
uint64_t write_library(PendingFile& file, std::string linked, const Weights& weights);

void set_graph_hash(PendingFile& file, const std::string& linked, uint64_t hash);

}  // namespace ingot
