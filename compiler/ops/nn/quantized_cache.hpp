// Keys and values that a cache holds as small signed integers: real = integer * scale.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

struct CacheQuantization {
  Value scale;  ///< a scalar, or [heads, 1, width]
  /// 8 for int8. With 4, a uint8 holds two integers plus 8, the first in its low half.
  int64_t bits = 8;
};

/// The nearest codes, with ties to even.
Value quantize_cache(Value heads, const CacheQuantization& format);
Value dequantize_cache(Value codes, const CacheQuantization& format);

}  // namespace ingot
