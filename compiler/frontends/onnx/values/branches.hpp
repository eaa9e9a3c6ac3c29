// Branches whose results are any data.
#pragma once

#include <exception>
#include <functional>

#include "compiler/frontends/onnx/values/datum.hpp"

namespace ingot {

/// Thrown where the results of two paths cannot meet. The importer tries again with more nodes on each path.
struct RanksDiffer : std::exception {};

/// What `first` builds and gives if `condition` holds, and what `second` does if not. One of them may be
/// wrong for these shapes and still never be taken, so its refusal waits for a run that takes it.
Data either(Builder& graph, Expr condition, const std::function<Data()>& first,
            const std::function<Data()>& second);

}  // namespace ingot
