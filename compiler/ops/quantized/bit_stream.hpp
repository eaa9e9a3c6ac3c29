// Small codes, stored as a stream of bits along one axis. A group of codes is one number, of which they are
// the digits, and the groups fill uint8 or uint32 words from their lowest bits up.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

struct CodeGroups {
  int64_t radix = 2;
  int64_t size = 1;
};

/// The codes are uint8.
Value to_bit_stream(Value codes, int64_t axis, CodeGroups groups, DType word);
Value from_bit_stream(Value words, int64_t axis, CodeGroups groups, Expr code_count);

}  // namespace ingot
