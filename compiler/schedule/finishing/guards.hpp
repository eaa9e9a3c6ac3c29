#pragma once

#include "compiler/schedule/call.hpp"

namespace ingot {

/// The call with a guard on all that is not proved, and a message for each guard at the end of its errors.
/// The argument for its fault record is left to `add_fault_records`.
Call with_guards(Call call, const Graph& graph, bool poisons_buffers);

}  // namespace ingot
