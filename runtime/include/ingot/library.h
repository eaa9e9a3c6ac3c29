/* The table that a compiled library exports: the contract between the compiler and the runtime.
 * Programs that only run models need ingot.h, not this file. */
#ifndef INGOT_LIBRARY_H
#define INGOT_LIBRARY_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define INGOT_LIBRARY_SYMBOL "ingot_library"
#define INGOT_LIBRARY_VERSION 1

/* Arena buffers, dynamic blocks, weights and scratch memory start at multiples of this. */
#define INGOT_BUFFER_ALIGNMENT 64

/* The first bytes of a thread's scratch memory are zero before its first task of a call, and the rest
 * of its tasks in that call find the scratch as it left it. So a kernel can remember what it has staged. */
#define INGOT_SCRATCH_HEADER_BYTES 64

/* Runs tasks [first_task, end_task) of one call. Tasks are independent: any thread may run any range,
 * in any order. Returns 0, or n to report the n-th entry (from 1) of the call's "errors". */
typedef int32_t (*IngotKernel)(void* const* buffers, const int64_t* sizes, int64_t first_task,
                               int64_t end_task, void* scratch);

/* Later versions only add fields at the end. */
typedef struct IngotLibrary {
  uint32_t version;
  uint32_t kernel_count;
  uint64_t graph_hash; /* of the JSON graph that belongs to this library; see graph_hash.hpp */
  const IngotKernel* kernels;
  const void* weights; /* read-only and page-aligned */
  uint64_t weight_bytes;
  const char* cpu_features; /* comma-separated, in LLVM's spelling: "avx2,fma" */
} IngotLibrary;

#ifdef __cplusplus
}
#endif

#endif
