#include "runtime/os/forks.hpp"

#include <pthread.h>

namespace ingot::runtime {

uint32_t process_generation() {
  static uint32_t generation = 1;
  static pthread_once_t once = PTHREAD_ONCE_INIT;  // unlike the guard of a static, it survives a fork
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, [] { ++generation; }); });
  return generation;
}

}  // namespace ingot::runtime
