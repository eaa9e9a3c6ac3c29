// The lock by which threads take turns with a Context. Where a plain lock would hang for ever, this one says
// so.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include <cstdint>

namespace ingot::python {

/// The GIL must be held for each call.
class Turns {
 public:
  enum class Outcome : uint8_t {
    taken,
    interrupted,  // a signal's handler raised an exception
    reentered,    // this thread has the turn already
    abandoned,    // the thread that has it was lost in a fork, or the interpreter is ending
  };

  Turns() { sem_init(&free_, 0, 1); }
  Turns(const Turns&) = delete;
  Turns& operator=(const Turns&) = delete;
  ~Turns() { sem_destroy(&free_); }

  /// Waits without the GIL.
  [[nodiscard]] Outcome take();
  void give_back();

  /// For the child's side of each fork.
  static void count_fork();

 private:
  sem_t free_{};  // unlike a mutex, it wakes for a signal
  pthread_t holder_{};
  uint64_t forks_when_taken_ = 0;
};

}  // namespace ingot::python
