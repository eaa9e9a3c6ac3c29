// The names under which tuning records are filed. Users keep those records, so these must not change.
#pragma once

#include "compiler/fusion/fusion.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// "x86_64 sse3,avx2,fma", "cuda sm_90 tensor-cores=none processors=132"
std::string key_of(const Target& target);
std::vector<std::string> keys_of(const std::vector<Target>& targets);

/// "matmul float32[128,768] x const float32[768,3072]". It leaves out what a product's kernel computes beside
/// the product, so that more models share it.
std::string key_of(const Graph& graph, const Fusion& fusion, const Group& group);

/// For a graph as it was imported. Its weights do not count.
std::string key_of(const Graph& graph);

/// Sixteen hexadecimal digits.
std::string digest_text(std::string_view text);

}  // namespace ingot
