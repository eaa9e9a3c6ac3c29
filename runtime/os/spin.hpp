// Short waits for another thread.
#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>

#include "runtime/os/process.hpp"

namespace ingot::runtime {

/// Spins, and after some tens of microseconds starts to offer the core to other threads: the one that is
/// awaited may need it.
class Backoff {
 public:
  /// True when it yielded.
  bool pause() {
    if (--spins_left_ > 0) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      asm volatile("isb");
#endif
      return false;
    }
    spins_left_ = spins_between_yields;
    sched_yield();
    return true;
  }

 private:
  static constexpr int spins_before_yielding = 2048;
  static constexpr int spins_between_yields = 128;
  int spins_left_ = spins_before_yielding;
};

/// Unlike a mutex, it is open in a forked child, whichever thread held it in the parent.
class SpinLock {
 public:
  void lock() {
    const uint32_t generation = process_generation();
    for (Backoff backoff; holder_.load(std::memory_order_relaxed) == generation ||
                          holder_.exchange(generation, std::memory_order_acquire) == generation;) {
      backoff.pause();
    }
  }
  void unlock() { holder_.store(0, std::memory_order_release); }

 private:
  std::atomic<uint32_t> holder_ = 0;  // the generation of its process
};

}  // namespace ingot::runtime
