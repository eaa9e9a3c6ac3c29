// Products with, and lookups in, weights that are quantized in blocks. Constant ones stay quantized.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// A tensor of `shape`, quantized in blocks along `axis`. Codes and zero points of type uint8 are sub-byte:
/// they are streams of bits along their last axis, from each byte's lowest bits up.
struct BlockwiseTensor {
  Shape shape;
  int64_t axis = 0;
  int64_t block_size = 1;
  int bits = 4;
  Value codes;
  Value scales;
  Value zeros;  ///< undefined for the middle of the codes' range
};

/// `a` times the transpose of `weights`, which are [columns, depth]. `groups`, if defined, names the block
/// of each step of the depth. If it `allows_int8`, `a` may be rounded to 8 bits.
Value blockwise_matmul(Value a, const BlockwiseTensor& weights, Value groups, bool allows_int8);

/// Like `gather`, in the type of the scales.
Value blockwise_gather(const BlockwiseTensor& table, Value indices, int64_t axis);

}  // namespace ingot
