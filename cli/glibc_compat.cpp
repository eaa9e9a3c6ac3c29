// LLVM names temporary files with arc4random, which would otherwise be the one reason for `ingot` to need
// glibc 2.36.
#include <unistd.h>

#include <cstdint>

extern "C" __attribute__((visibility("hidden"))) uint32_t arc4random() {
  uint32_t bits = 0;
  return getentropy(&bits, sizeof bits) == 0 ? bits : static_cast<uint32_t>(getpid());
}
