// One thread's part of a kernel call.
#pragma once

#include <atomic>
#include <cstdint>

namespace ingot::runtime {

/// Two cache lines, because CPUs prefetch them in pairs.
inline constexpr size_t false_sharing_bytes = 128;

struct TaskRange {
  uint32_t first = 0;
  uint32_t end = 0;

  [[nodiscard]] uint32_t size() const { return end - first; }
  [[nodiscard]] bool empty() const { return first == end; }
};

/// A range of tasks that its owner eats from the front and thieves from the back, each taking half of what
/// is left. The chunks start large, so there are few, and end small, so all threads finish together.
///
///     | owner, 1st claim      | owner, 2nd | left | thief |
class alignas(false_sharing_bytes) TaskShare {
 public:
  /// Whoever claims from the new range sees what this thread wrote before.
  void assign(TaskRange range) { left_.store(range, std::memory_order_release); }

  [[nodiscard]] bool empty() const { return left_.load(std::memory_order_relaxed).empty(); }

  /// Empty when nothing is left.
  TaskRange claim(bool is_owner) {
    TaskRange left = left_.load(std::memory_order_relaxed);
    while (!left.empty()) {
      const uint32_t half = left.size() - (left.size() / 2);
      const uint32_t cut = is_owner ? left.first + half : left.end - half;
      const TaskRange front{left.first, cut};
      const TaskRange back{cut, left.end};
      if (left_.compare_exchange_weak(left, is_owner ? back : front, std::memory_order_acquire,
                                      std::memory_order_relaxed)) {
        return is_owner ? front : back;
      }
    }
    return {};
  }

 private:
  static_assert(std::atomic<TaskRange>::is_always_lock_free);
  std::atomic<TaskRange> left_{TaskRange{}};
};

}  // namespace ingot::runtime
