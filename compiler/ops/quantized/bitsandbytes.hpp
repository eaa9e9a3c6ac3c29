// The 4-bit weights of bitsandbytes. Each code names one of 16 levels from -1 to 1, which is multiplied by
// the largest magnitude in its block.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

enum class Bnb4Levels : uint8_t {
  fp4,  ///< a float with two bits of exponent
  nf4,  ///< quantiles of the normal distribution
};

/// A matrix [columns, depth], in row-major order. Its blocks run on from one row into the next.
struct Bnb4Matrix {
  int64_t columns = 0;
  int64_t depth = 0;
  int64_t block_size = 1;
  Bnb4Levels levels = Bnb4Levels::fp4;
  Value codes;   ///< uint8, two to a byte, and the first in the upper half
  Value scales;  ///< one for each block
};

/// Its transpose, [depth, columns], as float32. A constant one stays quantized.
Value dequantized(const Bnb4Matrix& matrix);

}  // namespace ingot
