/* All that a program needs before main. A vendor's start-up file and C library do the same. */
#include <stddef.h>
#include <stdint.h>

#include "board.h"

extern char stack_top[], data_start[], data_end[], data_image[], bss_start[], bss_end[];
int main(void);

void* memset(void* to, int byte, size_t count) {
  for (size_t i = 0; i < count; ++i) ((char*)to)[i] = (char)byte;
  return to;
}

void* memmove(void* to, const void* from, size_t count) {
  for (size_t done = 0; done < count; ++done) {
    const size_t i = (uintptr_t)to < (uintptr_t)from ? done : count - 1 - done;
    ((char*)to)[i] = ((const char*)from)[i];
  }
  return to;
}

void* memcpy(void* to, const void* from, size_t count) { return memmove(to, from, count); }

int semihost(int operation, const void* argument) {
  register int r0 __asm__("r0") = operation;
  register const void* r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

static void leave(int status) {
  const int application_exit = 0x20026;
  semihost(SYS_EXIT_EXTENDED, (const int[]){application_exit, status});
}

static void fault(void) {
  semihost(SYS_WRITE0, "fault\n");
  leave(1);
}

void reset(void) {
#ifdef __ARM_FP
  *(volatile uint32_t*)0xe000ed88 |= 0xf << 20; /* CPACR: turn the FPU on */
  __asm__ volatile("dsb\n isb" ::: "memory");
#endif
  memcpy(data_start, data_image, data_end - data_start);
  memset(bss_start, 0, bss_end - bss_start);
  leave(main());
}

__attribute__((section(".vectors"), used)) static const struct {
  void* stack;
  void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {stack_top, reset, fault, fault};
