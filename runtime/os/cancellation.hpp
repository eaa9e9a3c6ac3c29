// The two ends of an IngotCancellation. C has no portable atomic type, so its field is a plain one.
#pragma once

#include <ingot/ingot.h>

namespace ingot::runtime {

inline void cancel(IngotCancellation& cancellation) {
  __atomic_store_n(&cancellation.requested, 1, __ATOMIC_RELAXED);
}

inline bool is_cancelled(const IngotCancellation* cancellation) {
  return cancellation != nullptr && __atomic_load_n(&cancellation->requested, __ATOMIC_RELAXED) != 0;
}

}  // namespace ingot::runtime
