#pragma once

#include "compiler/schedule/cpu/conv/winograd/cost_model.hpp"
#include "compiler/schedule/cpu/conv/winograd/guard.hpp"

namespace ingot {

/// `filters` are bytes, or float32 with a `profile`.
void emit_winograd_kernel(Lowering& lowering, const Stage& stage, const WinogradProblem& problem,
                          const WinogradPlan& plan, const StridedConstant& filters,
                          const FilterProfile* profile);

}  // namespace ingot
