// Makes results independent of the caller's floating-point settings.
#pragma once

#include <cstdint>

namespace ingot::runtime {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing. Afterwards the thread
/// has its own modes and exception flags back.
class IeeeFloatMode {
 public:
  IeeeFloatMode() {
    if ((saved_ & ~flags) != ieee) write(ieee);
  }
  IeeeFloatMode(const IeeeFloatMode&) = delete;
  IeeeFloatMode& operator=(const IeeeFloatMode&) = delete;
  ~IeeeFloatMode() {
    if (read() != saved_) write(saved_);
  }

 private:
#if defined(__x86_64__)
  using Word = uint32_t;
  static constexpr Word ieee = 0x1f80;
  static constexpr Word flags = 0x3f;
  static Word read() { return __builtin_ia32_stmxcsr(); }
  static void write(Word word) { __builtin_ia32_ldmxcsr(word); }
#else
  // The modes are in FPCR and the flags in FPSR: the high and the low half of a Word.
  using Word = uint64_t;
  static constexpr Word ieee = 0;
  static constexpr Word flags = 0xffffffff;
  static Word read() {
    Word control = 0;
    Word status = 0;
    asm volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control), "=r"(status));
    return control << 32 | status;
  }
  static void write(Word word) {
    asm volatile("msr fpcr, %0\n\tmsr fpsr, %1" : : "r"(word >> 32), "r"(word & flags));
  }
#endif

  Word saved_ = read();
};

}  // namespace ingot::runtime
