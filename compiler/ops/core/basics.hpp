// What operators are written with.
//
// The operator library knows no file format. An operator is a function of Values and plain parameters, which
// adds nodes to the Values' graph, and refuses operands that do not fit. An absent tensor is undefined.
#pragma once

#include "compiler/ops/core/broadcast.hpp"
#include "compiler/ops/core/checks.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/support/error.hpp"
