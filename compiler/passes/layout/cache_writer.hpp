// The kernel that adds a step's entries to a cache.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// The routine that takes the place of `node`, a Concat or an Update, and of any `eviction` after it. It
/// gives the cache's memory, and with an eviction also what `node` gave. Sets the cache's axis and its spare
/// size.
Values add_cache_writer(Builder& builder, Cache& cache, const Node& node, const Node* eviction,
                        bool is_for_gpu);

}  // namespace ingot
