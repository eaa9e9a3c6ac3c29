// SplitMix64, from which draw steps take their keys. Shared by the compiler and the runtime; not part of the
// public API.
#pragma once

#include <cstdint>

namespace ingot::splitmix {

/// What each draw adds to the state.
inline constexpr uint64_t step = 0x9e3779b97f4a7c15U;

/// `Bits` is uint64_t, or code that computes one.
template <class Bits>
Bits scrambled(Bits x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

/// A key has 56 bits, as the largest size does.
template <class Bits>
Bits key_of(Bits state) {
  return scrambled(state) >> 8U;
}

}  // namespace ingot::splitmix
