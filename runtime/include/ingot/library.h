/* The table that a compiled library exports: the contract between the compiler and the runtime.
 * Programs that only run models need ingot.h, not this file. */
#ifndef INGOT_LIBRARY_H
#define INGOT_LIBRARY_H

#include <stddef.h>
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

/* The checksum of a part of a library is a sum, modulo 2^64, over its blocks of this size, of which the last
 * may be shorter. Block i adds 2i + 1 times its 64-bit XXH3. */
#define INGOT_CHECKSUM_BLOCK_BYTES 1024

/* Runs tasks [first_task, end_task) of one call. Tasks are independent: any thread may run any range,
 * in any order. Returns 0, or n to report the n-th entry (from 1) of the call's "errors". */
typedef int32_t (*IngotKernel)(void* const* buffers, const int64_t* sizes, int64_t first_task,
                               int64_t end_task, void* scratch);

/* A kernel for a GPU is the entry of gpu_code whose name is this prefix and then its own. It is launched in
 * one dimension, with a block of the call's "threads" for each task. Its parameters are, in order:
 *
 *   for each buffer   CUDA: a pointer.  OpenCL: a cl_mem, and a byte offset as a ulong.
 *   for each size     an int64
 *   status            a pointer to (or cl_mem of) an int32
 *   first_status      an int32
 *
 * To report the n-th of its call's "errors", it sets *status to first_status + n, unless it is non-zero
 * already. Each buffer starts at a multiple of INGOT_GPU_ALIGNMENT bytes. A CUDA kernel whose "shared_bytes"
 * exceed INGOT_CUDA_STATIC_SHARED_BYTES takes all of them as dynamic shared memory. */
#define INGOT_KERNEL_PREFIX "ingot_"
#define INGOT_GPU_ALIGNMENT 16
#define INGOT_CUDA_STATIC_SHARED_BYTES 49152

/* A CUDA module may have a kernel that no call names. It takes a destination and a source for each of its
 * slots, and then their lengths in words of 4 bytes. Thread i of the grid copies word i of each. From sm_90
 * on, it may start early. */
#define INGOT_COPY_KERNEL "copy"
#define INGOT_COPY_SLOTS 4
#define INGOT_COPY_THREADS 256

/* A CUDA module whose plan draws keys has another such kernel, for a run that is recorded and replayed. Its
 * one thread takes two int64 and a key. It counts its launches in the second, and derives a new key in the
 * first. Wherever the module's kernels take a key, they also take the negated address of one. */
#define INGOT_DRAW_KERNEL "draw"

/* The external functions whose names start with this are the text library's, which the compiler links in.
 * They see strings as numbers, and the user_data of their calls, but not of their hooks, is an
 * IngotRunStrings. */
#define INGOT_TEXT_PREFIX "ingot_text_"

/* The strings of one run. Each function takes `table` first. */
typedef struct IngotRunStrings {
  void* table;
  /* Null if no string has that number. The text lasts until the next call of number_of. */
  const char* (*string_of)(void* table, int64_t number, size_t* bytes);
  /* A string that is new gets the next number. -1 if there is no memory for it. */
  int64_t (*number_of)(void* table, const char* text, size_t bytes);
  /* Memory that lasts until the next call of this, or null if there is none. */
  char* (*scratch)(void* table, size_t bytes);
} IngotRunStrings;

struct IngotCall; /* see external.h */

/* Later versions only add fields at the end. */
typedef struct IngotLibrary {
  uint32_t version;
  uint32_t kernel_count;
  uint64_t graph_hash;        /* of the JSON graph that belongs to this library; see graph_hash.hpp */
  const IngotKernel* kernels; /* null for each that runs on a GPU */
  const void* weights;        /* read-only and page-aligned */
  uint64_t weight_bytes;
  const char* cpu_features; /* comma-separated, in LLVM's spelling: "avx2,fma" */
  const char* gpu_code;     /* PTX or OpenCL C, ending in a zero; null if no kernel runs on a GPU */
  /* For each of the graph's "functions": null, unless it was linked in. */
  int32_t (*const* functions)(struct IngotCall* call);
} IngotLibrary;

#ifdef __cplusplus
}
#endif

#endif
