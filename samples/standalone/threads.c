// Lends OpenMP's threads to the sample model. It is too small to gain from them, but any model is run this
// way.
//
//   ingot compile samples/digits/model.onnx -o digits --emit static
//   cc -I. -fopenmp samples/standalone/threads.c digits.a -o threads
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "digits.h"

static const char drawing[] = "..###....##.##......##......##.....##.....##......#####...#####.";

static void parallel_for(void* user_data, size_t jobs, void (*job)(void*, size_t), void* job_data) {
  (void)user_data;
#pragma omp parallel for schedule(static, 1)
  for (size_t index = 0; index < jobs; ++index) job(job_data, index);
}

int main(void) {
  float image[DIGITS_IMAGE_ELEMENTS];
  float probabilities[DIGITS_PROBABILITIES_ELEMENTS];
  for (int i = 0; i < DIGITS_IMAGE_ELEMENTS; ++i) image[i] = drawing[i] == '#';

  const IngotThreads threads = {(size_t)omp_get_max_threads(), parallel_for, NULL};
  const size_t bytes = digits_arena_bytes(threads.count);
  void* arena = aligned_alloc(64, bytes);
  const int status = digits_run_parallel(&threads, arena, bytes, image, probabilities);
  free(arena);
  if (status != DIGITS_OK) {
    fprintf(stderr, "error: %s\n", digits_error(status));
    return 1;
  }
  printf("On %zu threads, this is a 2 with probability %.3f\n", threads.count, probabilities[2]);
}
