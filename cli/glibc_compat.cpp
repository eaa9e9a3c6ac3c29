// What LLVM would otherwise take from a newer system than the rest of `ingot` needs, which is manylinux_2_34.
#include <pthread.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdint>
#include <mutex>

// From glibc 2.36. It names temporary files.
extern "C" __attribute__((visibility("hidden"))) uint32_t arc4random() {
  uint32_t bits = 0;
  return getentropy(&bits, sizeof bits) == 0 ? bits : static_cast<uint32_t>(getpid());
}

// std::condition_variable::wait, to which GCC 12 gave a new symbol version.
__attribute__((visibility("hidden"))) void wait_on(
    std::condition_variable& condition,
    std::unique_lock<std::mutex>& lock) asm("_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");
void wait_on(std::condition_variable& condition, std::unique_lock<std::mutex>& lock) {
  pthread_cond_wait(condition.native_handle(), lock.mutex()->native_handle());
}
