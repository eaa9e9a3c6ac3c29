#include "runtime/exec/random_keys.hpp"

#include <ingot/splitmix.hpp>
#include <random>

#include "runtime/os/failure.hpp"
#include "runtime/os/process.hpp"

namespace ingot::runtime {

using splitmix::scrambled;

RandomKeys::RandomKeys(const Plan& plan, GpuExecutor* gpu, Counts shared_counts)
    : own_counts_(plan.draw_count),
      draw_counts_(shared_counts.empty() ? Counts(own_counts_) : shared_counts),
      cuda_(plan.draw_count != 0 && plan.target.device_type == kDLCUDA ? gpu : nullptr) {
  if (plan.draw_count != 0) take_entropy();
  if (cuda_ == nullptr) return;
  replay_states_ = {cuda_->device(), plan.draw_count * sizeof(ReplayState)};
  restart_replays(0);
}

void RandomKeys::take_entropy() {
  std::random_device entropy;
  shared_state_ = (uint64_t{entropy()} << 32U) | entropy();
  entropy_generation_ = process_generation();
}

void RandomKeys::seed(uint64_t seed) {
  shared_state_ = scrambled(~seed);  // another stream than that of a step with the same seed
  is_seeded_ = true;
  for (std::atomic<uint64_t>& count : own_counts_) count = 0;
  if (has_recorded_) {
    restart_replays((seed - first_seed_) * splitmix::step);  // keeps the counts of similar seeds far apart
  } else {
    first_seed_ = seed;  // no write, which would break a capture that has begun
  }
}

int64_t RandomKeys::draw(const DrawStep& step) {
  if (!is_seeded_ && entropy_generation_ != process_generation()) take_entropy();
  const uint64_t state = step.seed ? scrambled(*step.seed) + (++draw_counts_[step.number] * splitmix::step)
                                   : shared_state_ += splitmix::step;
  const auto key = static_cast<int64_t>(splitmix::key_of(state));
  return cuda_ != nullptr && cuda_->queue().is_recorded() ? record(step, key) : key;
}

/// Gives what the kernels take in place of `key`. A pair without a draw kernel can only repeat a seed's
/// numbers.
int64_t RandomKeys::record(const DrawStep& step, int64_t key) {
  const Address state = replay_states_.address() + (step.number * sizeof(ReplayState));
  has_recorded_ = cuda_->queue().record_draw(state, key);
  if (has_recorded_) return -static_cast<int64_t>(state.offset);
  if (is_seeded_ || step.seed) return key;
  fail(INGOT_INVALID_ARGUMENT,
       "the stream is being captured, and this pair would repeat its random numbers in each replay; "
       "compile the model again");
}

void RandomKeys::restart_replays(uint64_t count) {
  const std::vector states(draw_counts_.size(), ReplayState{.count = count});
  cuda_->device().write(replay_states_.address(), std::as_bytes(std::span(states)));
}

}  // namespace ingot::runtime
