#include "runtime/devices/cuda/short_copies.hpp"

#include <algorithm>

namespace ingot::runtime::cuda {
namespace {

constexpr size_t word_bytes = 4;
constexpr size_t most_bytes = 1 << 20;
constexpr size_t destinations = 0;
constexpr size_t sources = 1;

}  // namespace

ShortCopies::ShortCopies(Handle kernel, bool starts_early, Batch& batch) : kernel_(kernel), batch_(batch) {
  call_.threads = INGOT_COPY_THREADS;
  call_.starts_early = starts_early;
}

bool ShortCopies::add(Pointer to, Pointer from, size_t bytes) {
  if (kernel_ == nullptr || bytes == 0 || bytes > most_bytes || (to | from | bytes) % word_bytes != 0)
    return false;
  if (count_ == words_.size() || touches(destinations, from, bytes) || touches(destinations, to, bytes) ||
      touches(sources, to, bytes)) {
    flush();
  }
  places_[(2 * count_) + destinations] = {nullptr, to};
  places_[(2 * count_) + sources] = {nullptr, from};
  words_[count_++] = static_cast<int64_t>(bytes / word_bytes);
  return true;
}

void ShortCopies::flush() {
  if (count_ == 0) return;
  const int64_t blocks = (std::ranges::max(words_) + INGOT_COPY_THREADS - 1) / INGOT_COPY_THREADS;
  batch_.add_launch(kernel_, {call_, blocks, places_, words_, {}});
  places_ = {};
  words_ = {};
  count_ = 0;
}

bool ShortCopies::touches(size_t side, Pointer start, size_t bytes) const {
  for (size_t slot = 0; slot < count_; ++slot) {
    const Pointer other = places_[(2 * slot) + side].offset;
    if (start < other + (static_cast<size_t>(words_[slot]) * word_bytes) && other < start + bytes)
      return true;
  }
  return false;
}

}  // namespace ingot::runtime::cuda
