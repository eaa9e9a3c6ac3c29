#include "runtime/devices/recorded_draws.hpp"

#include <vector>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {

RecordedDraws::RecordedDraws(const Plan& plan, const Device& device)
    : device_(device), draw_count_(plan.draw_count), states_(device, draw_count_ * sizeof(State)) {
  write_counts(0);
}

int64_t RecordedDraws::record(Queue& queue, const DrawStep& step, int64_t key, bool is_seeded) {
  const DeviceAddress state = states_.address() + (step.number * sizeof(State));
  has_recorded_ = queue.record_draw(state, key);
  if (has_recorded_) return -static_cast<int64_t>(state.offset);
  if (is_seeded) return key;
  fail(INGOT_INVALID_ARGUMENT,
       "the stream is being captured, and this pair would repeat its random numbers in each replay; "
       "compile the model again");
}

void RecordedDraws::seed(uint64_t seed) {
  if (!has_recorded_) {
    first_seed_ = seed;  // no write, which would break a capture that has begun
    return;
  }
  constexpr uint64_t spacing = 0x9e3779b97f4a7c15U;  // keeps the counts of similar seeds far apart
  write_counts((seed - first_seed_) * spacing);
}

void RecordedDraws::write_counts(uint64_t count) {
  const std::vector states(draw_count_, State{.count = count});
  device_.write(states_.address(), std::as_bytes(std::span(states)));
}

}  // namespace ingot::runtime
