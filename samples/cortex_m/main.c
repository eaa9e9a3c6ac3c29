/* Classifies a handwritten digit on a Cortex-M. See docs/guide/microcontrollers.md. */
#include "board.h"
#include "digits.h"

static const char drawing[] =
    "  #####."
    "  #..## "
    "    ##  "
    " .#####."
    "  ####. "
    "   #.   "
    "  ##    "
    "  #.    ";

int main(void) {
  static _Alignas(64) unsigned char arena[DIGITS_ARENA_BYTES];
  float image[64];
  float probabilities[10];
  for (int i = 0; i < 64; ++i) image[i] = drawing[i] == '#' ? 0.9F : drawing[i] == '.' ? 0.3F : 0;

  const int status = digits_run(arena, image, probabilities);
  if (status != 0) {
    semihost(SYS_WRITE0, digits_error(status));
    return 1;
  }
  int best = 0;
  for (int digit = 1; digit < 10; ++digit) best = probabilities[digit] > probabilities[best] ? digit : best;
  semihost(SYS_WRITE0, (const char[]){(char)('0' + best), '\n', 0});
  return 0;
}
