// usage: race PAIR THREADS SECONDS
// Checks that the linked model gives the pair's bytes for inputs.bin, and then times them in turns. Each
// round prints the median nanoseconds of the pair, the archive, the pair again, and the archive on small
// pages.
#include <ingot/ingot.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "call.h"
#include "pool.h"

typedef enum Contestant { PAIR, ARCHIVE, ARCHIVE_ON_SMALL_PAGES, CONTESTANTS } Contestant;
enum { HUGE_PAGE = 2 << 20, LEAST_ROUNDS = 5, MOST_CALLS = 1000 };
static const double turn_ns = 10e6;

static IngotThreads threads = {1, parallel_for, NULL};
static IngotContext* context;
static DLTensor views[TENSORS];
static void* tensors[TENSORS];
static void* arenas[CONTESTANTS];
static size_t arena_bytes;

static void require(bool holds, const char* message) {
  if (holds) return;
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

static void check(IngotStatus status) { require(status == INGOT_OK, ingot_last_error()); }

static void* allocate(size_t bytes, int advice) {
  const size_t rounded = (bytes / HUGE_PAGE + 1) * HUGE_PAGE;
  void* memory = aligned_alloc(HUGE_PAGE, rounded);
  require(memory != NULL, "out of memory");
  madvise(memory, rounded, advice);
  return memory;
}

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double time_call(Contestant contestant) {
  const double start = now_ns();
  const int status = contestant == PAIR ? (int)ingot_context_run(context, views, INPUTS, &views[INPUTS],
                                                                 TENSORS - INPUTS, NULL)
                                        : call_model(&threads, arenas[contestant], arena_bytes, tensors);
  const double end = now_ns();
  require(status == 0, contestant == PAIR ? ingot_last_error() : model_error(status));
  return end - start;
}

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

/// A short call is repeated, so that the median is of warm caches and of threads that are awake.
static double take_turn(Contestant contestant) {
  if (contestant != PAIR) start_pool(threads.count);
  double times[MOST_CALLS];
  size_t calls = 0;
  for (double spent = 0; spent < turn_ns && calls < MOST_CALLS;)
    spent += times[calls++] = time_call(contestant);
  if (contestant != PAIR) stop_pool(threads.count);
  nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);  // the pair's workers spin for half of that
  qsort(times, calls, sizeof(double), compare);
  return times[(calls - 1) / 2];
}

static void load(const char* pair) {
  IngotModel* model = NULL;
  check(ingot_model_load(pair, NULL, &model));
  const IngotContextOptions options = {sizeof(options), (int)threads.count};
  check(ingot_context_create(model, &options, &context));
  FILE* inputs = fopen("inputs.bin", "rb");
  require(inputs != NULL, "there is no inputs.bin");
  for (int i = 0; i < TENSORS; ++i) {
    const IngotTensorInfo* port =
        i < INPUTS ? ingot_model_input(model, i) : ingot_model_output(model, i - INPUTS);
    tensors[i] = allocate(ports[i].bytes, MADV_NORMAL);
    views[i] = (DLTensor){tensors[i], {kDLCPU, 0}, ports[i].rank, port->dtype, (int64_t*)ports[i].shape};
    if (i < INPUTS)
      require(fread(tensors[i], 1, ports[i].bytes, inputs) == ports[i].bytes, "inputs.bin is short");
  }
  fclose(inputs);
  arena_bytes = model_arena_bytes(threads.count);
  arenas[ARCHIVE] = allocate(arena_bytes, MADV_HUGEPAGE);
  arenas[ARCHIVE_ON_SMALL_PAGES] = allocate(arena_bytes, MADV_NOHUGEPAGE);
}

static void require_same_bytes(Contestant archive) {
  take_turn(PAIR);
  void* expected[TENSORS];
  for (int i = INPUTS; i < TENSORS; ++i) {
    expected[i] = memcpy(allocate(ports[i].bytes, MADV_NORMAL), tensors[i], ports[i].bytes);
    memset(tensors[i], 0xff, ports[i].bytes);
  }
  take_turn(archive);
  for (int i = INPUTS; i < TENSORS; ++i) {
    require(memcmp(expected[i], tensors[i], ports[i].bytes) == 0, "the archive's bytes are not the pair's");
    free(expected[i]);
  }
}

int main(int argc, char** argv) {
  require(argc == 4, "usage: race PAIR THREADS SECONDS");
  threads.count = strtoul(argv[2], NULL, 10);
  load(argv[1]);
  require_same_bytes(ARCHIVE);
  require_same_bytes(ARCHIVE_ON_SMALL_PAGES);

  const double end = now_ns() + strtod(argv[3], NULL) * 1e9;
  for (int round = 0; round < LEAST_ROUNDS || now_ns() < end; ++round) {
    // The pair runs between the archive's turns, or one would find its weights cached by the other.
    for (Contestant archive = ARCHIVE; archive < CONTESTANTS; ++archive) {
      printf("%.0f ", take_turn(PAIR));
      printf("%.0f ", take_turn(archive));
    }
    printf("\n");
  }
}
