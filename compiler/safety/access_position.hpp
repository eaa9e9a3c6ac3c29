#pragma once

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// Where `access` is written in the text of its statement. Expressions have no positions, so this goes by
/// the buffer's name, and gives the statement's own position if that is not on its line.
Position position_of(Expr access, const Stmt& stmt, const Source& source);

}  // namespace ingot
