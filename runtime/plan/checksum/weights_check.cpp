#include "runtime/plan/checksum/weights_check.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <tuple>

#include "runtime/os/failure.hpp"
#include "runtime/os/process.hpp"
#include "runtime/plan/checksum/checksum.hpp"
#include "runtime/plan/shared_library.hpp"

namespace ingot::runtime {
namespace {

constexpr size_t task_bytes = 2 << 20;  // what one page table maps, so that threads share no lock

/// A quota limits the total time, which more threads hardly add to, and it is slow to look up.
size_t thread_count_for(size_t bytes) {
  constexpr size_t least_bytes_per_thread = 4 << 20;
  constexpr size_t most_threads = 16;  // enough to saturate the memory
  return std::clamp<size_t>(bytes / least_bytes_per_thread, 1,
                            std::min<size_t>(affinity_core_count(), most_threads));
}

/// The disk reads ahead best for faults that come in order. MADV_POPULATE_READ would visit every page twice.
void map_in_order(std::span<const std::byte> pages) {
  constexpr size_t mapped_per_fault = 64 << 10;
  for (size_t offset = 0; offset < pages.size(); offset += mapped_per_fault) {
    std::ignore = std::byte{static_cast<const volatile std::byte&>(pages[offset])};
  }
}

}  // namespace

void WeightsCheck::start(const std::string& library_path) try {
  const File file(library_path);
  const auto [offset, bytes] = weights_segment(file);
  const size_t helper_count = thread_count_for(bytes) - 1;
  if (helper_count == 0) return;
  file_ = file.map(offset + bytes);
  in_file_ = file_.get() + offset;
  bytes_ = bytes;
  helpers_.reserve(helper_count);
  const auto help = [](void* self) -> void* {
    static_cast<WeightsCheck*>(self)->work();
    return nullptr;
  };
  for (pthread_t helper{}; helpers_.size() < helper_count && start_thread(helper, help, this);)
    helpers_.push_back(helper);
} catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the load reports the graph's faults first, and
                            // then this
}

bool WeightsCheck::matches(std::span<const std::byte> loaded, const Checksums& checksums) {
  if (in_file_ == nullptr) bytes_ = loaded.size();
  if (bytes_ != loaded.size()) return false;
  unpacked_bytes_ = checksums.unpacked_bytes;
  loaded_ = loaded.data();
  work();
  stop();
  return sum_ == checksums.weights;
}

void WeightsCheck::stop() {
  next_offset_ = bytes_;
  for (const pthread_t helper : helpers_) pthread_join(helper, nullptr);
  helpers_.clear();
}

void WeightsCheck::work() {
  for (size_t offset = 0; (offset = next_offset_.fetch_add(task_bytes)) < bytes_;) {
    const std::byte* loaded = loaded_;
    const std::span pages((loaded != nullptr ? loaded : in_file_) + offset,
                          std::min(task_bytes, bytes_ - offset));
    map_in_order(pages);
    sum_ += checksum_of(pages, offset);
    // No page should count twice as resident, and an embedding table hardly at all.
    if (loaded == nullptr || offset + task_bytes <= unpacked_bytes_) {
      madvise(const_cast<std::byte*>(pages.data()), pages.size(), MADV_DONTNEED);
    }
  }
}

}  // namespace ingot::runtime
