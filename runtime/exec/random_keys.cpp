#include "runtime/exec/random_keys.hpp"

#include <algorithm>
#include <random>

#include "runtime/os/process.hpp"

namespace ingot::runtime {
namespace {

// SplitMix64: a counter with this step, through this finaliser.
constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15U;

uint64_t scrambled(uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

}  // namespace

RandomKeys::RandomKeys(const Plan& plan) : draw_counts_(plan.draw_count) {
  if (plan.draw_count != 0) take_entropy();
}

void RandomKeys::take_entropy() {
  std::random_device entropy;
  shared_state_ = (uint64_t{entropy()} << 32U) | entropy();
  entropy_generation_ = process_generation();
}

void RandomKeys::seed(uint64_t seed) {
  shared_state_ = scrambled(~seed);  // another stream than that of a step with the same seed
  is_seeded_ = true;
  std::ranges::fill(draw_counts_, 0);
}

int64_t RandomKeys::draw(const DrawStep& step) {
  if (!is_seeded_ && entropy_generation_ != process_generation()) take_entropy();
  const uint64_t state = step.seed ? scrambled(*step.seed) + (++draw_counts_[step.number] * golden_ratio)
                                   : shared_state_ += golden_ratio;
  return static_cast<int64_t>(scrambled(state) >> 8U);
}

}  // namespace ingot::runtime
