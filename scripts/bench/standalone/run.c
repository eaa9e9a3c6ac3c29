// usage: run THREADS
// Calls a standalone model once, from inputs.bin to outputs.bin, and exits with its status.
#include <stdio.h>

#include "call.h"
#include "pool.h"

enum { FILE_ERROR = 100 };

static void* allocate(size_t bytes) { return (void*)(((uintptr_t)malloc(bytes + 63) + 63) / 64 * 64); }

int main(int argc, char** argv) {
  const IngotThreads threads = {argc > 1 ? strtoul(argv[1], NULL, 10) : 1, parallel_for, NULL};
  FILE* inputs = fopen("inputs.bin", "rb");
  FILE* outputs = fopen("outputs.bin", "wb");
  if (inputs == NULL || outputs == NULL) return FILE_ERROR;
  void* tensors[TENSORS];
  for (int i = 0; i < TENSORS; ++i) {
    tensors[i] = allocate(ports[i].bytes);
    if (i < INPUTS && fread(tensors[i], 1, ports[i].bytes, inputs) != ports[i].bytes) return FILE_ERROR;
  }

  const size_t bytes = model_arena_bytes(threads.count);
  start_pool(threads.count);
  const int status = call_model(&threads, allocate(bytes), bytes, tensors);
  stop_pool(threads.count);
  if (status != 0) {
    fprintf(stderr, "error: %s\n", model_error(status));
    return status;
  }
  for (int i = INPUTS; i < TENSORS; ++i) fwrite(tensors[i], 1, ports[i].bytes, outputs);
  return fclose(outputs) == 0 ? 0 : FILE_ERROR;
}
