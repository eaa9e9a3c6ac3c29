// Classifies a drawing with the sample model, as an ordinary function.
//
//   ingot compile samples/digits/model.onnx -o digits --emit static
//   cc -I. samples/standalone/classify.c digits.a -o classify
#include <stdio.h>

#include "digits.h"

static const char drawing[] = "..###....##.##......##......##.....##.....##......#####...#####.";

int main(void) {
  static _Alignas(64) char arena[DIGITS_ARENA_BYTES];
  float image[DIGITS_IMAGE_ELEMENTS];
  float probabilities[DIGITS_PROBABILITIES_ELEMENTS];
  for (int i = 0; i < DIGITS_IMAGE_ELEMENTS; ++i) image[i] = drawing[i] == '#';

  const int status = digits_run(arena, image, probabilities);
  if (status != DIGITS_OK) {
    fprintf(stderr, "error: %s\n", digits_error(status));
    return 1;
  }
  int best = 0;
  for (int digit = 1; digit < 10; ++digit) {
    if (probabilities[digit] > probabilities[best]) best = digit;
  }
  printf("This is a %d, with probability %.3f\n", best, probabilities[best]);
}
