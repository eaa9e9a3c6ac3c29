// A tile is shaped for many rows if their number is free. With one row it has too few sums to keep the
// multipliers busy, so a run that has just one takes several of the same panels side by side.
#pragma once

#include "compiler/schedule/cpu/matmul/product.hpp"

namespace ingot {

/// As `emit_product`, for Factors of floats and an Epilogue.
void emit_product_or_lone_row(Code& code, const Target& target, const Product& product);

}  // namespace ingot
