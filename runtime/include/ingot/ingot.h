/* Ingot's runtime: loads a compiled pair (PREFIX.json and PREFIX.so) and runs it.
 *
 * Ownership.  A Model, WorkerPool or Context belongs to the caller until it is released, in any order: a
 *             Context keeps the other two alive. Tensors stay the caller's and are used in place; no pointer
 *             to one is kept after a call returns. Each function that lends out memory says for how long.
 * GPUs.       A run on tensors in device memory only enqueues work on a stream. Those tensors, and the
 *             stream's order, are the caller's to respect until that work is done. See docs/reference/gpu.md.
 * Threading.  Any number of threads may share a Model or a WorkerPool. A Context serves one thread at a
 *             time. To run in parallel, give each thread its own Context.
 * Forks.      A child may go on using the WorkerPools, the Models for the CPU, and those of their Contexts
 *             that were idle.
 * Errors.     No exception or abort crosses this interface. A function that can fail returns a status and
 *             leaves a message for ingot_last_error(). A Context stays usable after any error.
 * Versions.   Later versions only add functions, statuses, and fields at the end of structs that have a
 *             struct_size or that the runtime allocates. Zero is every option's default, and a null
 *             pointer to options means all defaults. */
#ifndef INGOT_INGOT_H
#define INGOT_INGOT_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#include "external.h"

#ifdef __cplusplus
extern "C" {
#endif

#define INGOT_API __attribute__((visibility("default")))

#define INGOT_ABI_VERSION 1

/* The type code of bool tensors, a byte an element. DLPack calls it kDLBool from version 0.8. */
#define INGOT_DL_BOOL 6

/* The type codes of the narrow floats, as DLPack has them from version 1.1. These, and kDLInt and kDLUInt
 * with 4 or 2 bits, are labelled with their true number of bits but are never packed: an element takes a
 * byte, with its bits at the low end and zeros above them. DLPack calls that padded. */
#define INGOT_DL_FLOAT8_E4M3FN 10
#define INGOT_DL_FLOAT8_E4M3FNUZ 11
#define INGOT_DL_FLOAT8_E5M2 12
#define INGOT_DL_FLOAT8_E5M2FNUZ 13
#define INGOT_DL_FLOAT8_E8M0FNU 14
#define INGOT_DL_FLOAT6_E2M3FN 15
#define INGOT_DL_FLOAT6_E3M2FN 16
#define INGOT_DL_FLOAT4_E2M1FN 17

/* The type code of string tensors, with 64 bits; DLPack calls it kDLOpaqueHandle. Their data points to one
 * IngotStrings. An output of strings must be left to the Context. */
#define INGOT_DL_STRING 3

/* In row-major order, string i is the UTF-8 from text[offsets[i]] up to text[offsets[i + 1]]. */
typedef struct IngotStrings {
  const int64_t* offsets; /* one more than there are strings */
  const char* text;
} IngotStrings;

/* The type code of sequences, with 64 bits and rank 0; DLPack has none. Their data points to one
 * IngotSequence. An output that is a sequence must be left to the Context. */
#define INGOT_DL_SEQUENCE 128

/* Dense tensors in host memory. They have one element type, and any shapes. */
typedef struct IngotSequence {
  const DLTensor* tensors;
  size_t count;
} IngotSequence;

/* The type code of maps, with 64 bits and rank 0. Their data points to one IngotMap. Only inputs are maps. */
#define INGOT_DL_MAP 129

/* Two vectors of one length, in host memory. The keys may be in any order; of equal ones the last counts. */
typedef struct IngotMap {
  DLTensor keys;
  DLTensor values;
} IngotMap;

typedef enum IngotStatus {
  INGOT_OK = 0,
  INGOT_INVALID_ARGUMENT = 1,    /* a wrong tensor, name or option */
  INGOT_INVALID_ARTIFACT = 2,    /* a missing, damaged or mismatched file */
  INGOT_UNSUPPORTED_MACHINE = 3, /* compiled for another architecture, CPU or device */
  INGOT_RUN_FAILED = 4,          /* the model rejected its data, or an external function failed */
  INGOT_OUT_OF_MEMORY = 5,
  INGOT_INTERNAL_ERROR = 6,
  INGOT_DEVICE_ERROR = 7, /* a GPU's driver reported a failure */
  INGOT_CANCELLED = 8
} IngotStatus;

/* The INGOT_ABI_VERSION that the runtime was built with. */
INGOT_API uint32_t ingot_abi_version(void);

/* The message of this thread's last failure, valid until its next one. Never null. */
INGOT_API const char* ingot_last_error(void);

/* ---- Models ---- */

typedef struct IngotModel IngotModel;

typedef struct IngotModelOptions {
  size_t struct_size; /* sizeof(IngotModelOptions) */
  DLDevice device;    /* by default, the first device of the kind that the pair was compiled for */
  /* A CUcontext or cl_context to work in; a CUcontext must outlive the Model. By default, CUDA takes the
   * thread's current context, unless `device` names another GPU, or else the device's primary context.
   * OpenCL makes a context. Given one, it counts device_id among the devices of that context. */
  void* device_context;
  /* External functions that the model may call, in place of any that were linked in. The list is read during
   * the load; the functions and their user_data must outlive the Model and its Contexts. */
  const IngotNamedFunction* functions;
  size_t function_count;
  /* Non-zero loads without reading the library, and so misses any damage to its code and weights. */
  uint64_t skip_checksums;
  /* The library's file, if it is not PREFIX.so. The path to load is then the graph's file, whatever its name.
   * So a pair can be loaded from open files, or from memory, as /proc/self/fd/N. */
  const char* library_path;
} IngotModelOptions;

/* An input or output, as the model declares it. It lives as long as the Model. */
typedef struct IngotTensorInfo {
  const char* name;
  DLDataType dtype;
  int32_t ndim;
  const int64_t* shape;         /* -1 where a dimension is free */
  const char* const* dim_names; /* null where a dimension is fixed; a name is a hint, and binds no size */
  int32_t data_dependent;       /* non-zero for an output whose shape is known only after a run */
  const char* bound_to;         /* of an input or output of a cache or a state, the other's name */
  int32_t rank_varies;          /* non-zero for an output that a run may give without its first axes */
  /* For a sequence, the fields above describe its tensors. If their rank is unknown, as it always is for an
   * output, ndim is 0 and rank_varies is set. */
  int32_t is_sequence;
  int32_t is_optional; /* it may be empty, which is a DLTensor of zeros */
  int32_t has_default;
  /* The shape in the model's file, whatever it was compiled for. */
  int32_t declared_ndim; /* -1 if the file gives no rank */
  const int64_t* declared_shape;
  const char* const* declared_dim_names; /* "" where a free dimension has no name */
  /* For a map, dtype is that of its values, and ndim is 0. */
  int32_t is_map;
  DLDataType key_dtype; /* int64 or strings, for a map and for `keys` */
  /* Where the model's file gives a map for each row, as ZipMap does, the output is the matrix of their
   * values. This vector then has the key of each column. Otherwise it is null. */
  const DLTensor* keys;
  int32_t is_state; /* it is bound, and not as a cache that this entry extends in place */
} IngotTensorInfo;

/* `path` is PREFIX.json, PREFIX.so or PREFIX. The library is native code: load only what you trust. */
INGOT_API IngotStatus ingot_model_load(const char* path, const IngotModelOptions* options,
                                       IngotModel** model);
INGOT_API void ingot_model_release(IngotModel* model);

/* A pair has an entry for each of the ONNX files that it was compiled from. A handle stands for the whole
 * pair and for one of its entries, which is the first after a load. Inputs, outputs, metadata and calls are
 * that entry's. The names live as long as the Model, and are null past the last. */
INGOT_API const char* ingot_model_entry_name(const IngotModel* model, size_t index);

/* Another handle of the same Model, to be released like the first. */
INGOT_API IngotStatus ingot_model_entry(const IngotModel* model, const char* name, IngotModel** entry);

/* Where the model runs: kDLCPU, kDLCUDA or kDLOpenCL. The name lives as long as the Model. */
INGOT_API DLDevice ingot_model_device(const IngotModel* model);
INGOT_API const char* ingot_model_device_name(const IngotModel* model);

INGOT_API size_t ingot_model_input_count(const IngotModel* model);
INGOT_API size_t ingot_model_output_count(const IngotModel* model);

/* Null when there is no such position. */
INGOT_API const IngotTensorInfo* ingot_model_input(const IngotModel* model, size_t position);
INGOT_API const IngotTensorInfo* ingot_model_output(const IngotModel* model, size_t position);

INGOT_API IngotStatus ingot_model_find_input(const IngotModel* model, const char* name, size_t* position);
INGOT_API IngotStatus ingot_model_find_output(const IngotModel* model, const char* name, size_t* position);

/* Inputs that have a default, which ONNX Runtime calls overridable initializers. The functions above do not
 * count or find them. A run takes them by name, or after the other inputs. Null past the last. */
INGOT_API size_t ingot_model_overridable_count(const IngotModel* model);
INGOT_API const IngotTensorInfo* ingot_model_overridable(const IngotModel* model, size_t index);

/* Those whose default was compiled in as a constant. No run takes them: see `ingot compile --overridable`. */
INGOT_API size_t ingot_model_constant_count(const IngotModel* model);
INGOT_API const IngotTensorInfo* ingot_model_constant(const IngotModel* model, size_t index);

/* The names of the inputs that `ingot compile --only-output` did without. A run by name ignores them. Null
 * past the last. */
INGOT_API const char* ingot_model_unused_input(const IngotModel* model, size_t index);

/* The bytes that the model's file has: mostly UTF-8, but they may be any. A NUL follows them. */
typedef struct IngotText {
  const char* data;
  size_t size;
} IngotText;

typedef struct IngotProperty {
  IngotText key;
  IngotText value;
} IngotProperty;

/* What the model's file says about itself. It lives as long as the Model. */
typedef struct IngotMetadata {
  IngotText producer_name;
  IngotText producer_version;
  IngotText domain;
  IngotText description;
  IngotText graph_name;
  IngotText graph_description;
  int64_t model_version;
  const IngotProperty* properties; /* ONNX's metadata_props, in their order; no key repeats */
  size_t property_count;
} IngotMetadata;

INGOT_API const IngotMetadata* ingot_model_metadata(const IngotModel* model);

/* ---- Worker pools ---- */

/* Threads for any number of Contexts, of any Models, which would otherwise each start their own. A run that
 * is alone has all of them. Runs at the same time divide them, and none waits for another. */
typedef struct IngotWorkerPool IngotWorkerPool;

/* `threads` counts one caller's. 0 means the cores that this process may use. Each worker starts when a run
 * first needs it. */
INGOT_API IngotStatus ingot_worker_pool_create(int32_t threads, IngotWorkerPool** pool);
INGOT_API void ingot_worker_pool_release(IngotWorkerPool* pool);

INGOT_API int32_t ingot_worker_pool_thread_count(const IngotWorkerPool* pool);

/* ---- Contexts ---- */

typedef struct IngotContext IngotContext;

/* The host's source of memory for tensors. Both functions are called by the thread that uses the Context. */
typedef struct IngotAllocator {
  void* (*allocate)(void* user_data, size_t bytes, size_t alignment); /* null if there is no memory */
  void (*release)(void* user_data, void* memory, size_t bytes);
  void* user_data;
} IngotAllocator;

typedef void IngotJob(void* job_data, size_t index);

/* The host's threads. `run` calls job(job_data, index) once for each index below `count`, on any threads and
 * in any order, and returns when those calls have. No job waits for another. */
typedef struct IngotThreadPool {
  void (*run)(void* user_data, size_t count, IngotJob* job, void* job_data);
  void* user_data;
} IngotThreadPool;

/* The allocator and the host's pool must outlive the Context, and must neither throw nor use it. */
typedef struct IngotContextOptions {
  size_t struct_size; /* sizeof(IngotContextOptions) */
  int32_t threads;    /* counting the caller's; by default, the cores that this process may use */
  /* A cap on ingot_context_memory_bytes(): what would pass it fails with INGOT_OUT_OF_MEMORY. Only for a
   * model that runs on the CPU. */
  size_t memory_limit;
  IngotAllocator allocator;
  IngotThreadPool thread_pool; /* gets up to `threads` jobs at a time; the Context then starts no thread */
  /* If non-zero, a node with a seed of its own goes on from the last draw of any Context of the Model that
   * sets this, so that no two get the same numbers. ingot_context_seed() then does not restart it. */
  int32_t shares_draws;
  /* In place of threads of the Context's own, and of `thread_pool`. `threads` is then at most the pool's, and
   * by default all of them. */
  const IngotWorkerPool* worker_pool;
} IngotContextOptions;

/* Stops the runs that are given it, with INGOT_CANCELLED. It starts as zero, and must outlive those calls. */
typedef struct IngotCancellation {
  int32_t requested;
} IngotCancellation;

/* For any thread or signal handler, before or during a run. It does not wait. */
INGOT_API void ingot_cancel(IngotCancellation* cancellation);

typedef struct IngotRunOptions {
  size_t struct_size; /* sizeof(IngotRunOptions) */
  void* stream;       /* a CUstream or cl_command_queue; null is CUDA's default stream, or a private queue */
  int32_t profile;    /* non-zero adds this run to the Context's profile */
  const IngotCancellation* cancellation;
  /* For a model on the CPU. Non-zero: if the shape that you give a data-dependent output proves wrong, the
   * run goes on as if you had given null data. */
  int32_t shapes_are_guesses;
} IngotRunOptions;

typedef struct IngotNamedTensor {
  const char* name;
  DLTensor tensor;
} IngotNamedTensor;

INGOT_API IngotStatus ingot_context_create(const IngotModel* model, const IngotContextOptions* options,
                                           IngotContext** context);
INGOT_API void ingot_context_release(IngotContext* context);

/* A handle runs one entry: that of the Model's handle that it was made from. This gives another handle of the
 * same Context, to be released like the first. They share its threads, arena and states, and one thread at a
 * time may use any of them. Each entry has its own outputs and profile. */
INGOT_API IngotStatus ingot_context_entry(IngotContext* context, const char* name, IngotContext** entry);

/* The Model, with the handle's entry. It lives as long as the handle, and is not to be released. */
INGOT_API const IngotModel* ingot_context_model(const IngotContext* context);

INGOT_API int32_t ingot_context_thread_count(const IngotContext* context);

/* The host memory that the Context holds for tensors: its arena, the outputs that it owns, and its states. */
INGOT_API size_t ingot_context_memory_bytes(const IngotContext* context);

/* Frees the memory that runs work in, which the next run allocates again. Outputs and states stay as they
 * are. On a GPU it first does what ingot_context_wait() does. */
INGOT_API IngotStatus ingot_context_release_arena(IngotContext* context);

/* Has the system back the Model's code and weights, and the host memory that the Context holds by now, with
 * pages. Later runs then take no page faults for them, unless the system needs the pages elsewhere. */
INGOT_API IngotStatus ingot_context_prefault(IngotContext* context);

/* Makes the random operators repeatable: after this, the same runs give the same numbers, on any number of
 * threads. Until then the system seeds a Context, and again in a forked child. A node with a seed of its own
 * starts again from that. */
INGOT_API void ingot_context_seed(IngotContext* context, uint64_t seed);

/* Runs the model on all of its inputs and outputs, by position. Tensors are dense, row-major and aligned
 * to their element size. An output may overlap no other tensor.
 *
 * The overridable inputs may follow the others, all of them or the first few. One that is left out, or is a
 * DLTensor of zeros, has its default. An optional output that comes out empty is set to a DLTensor of zeros.
 *
 * An output whose data is null is owned by the Context, which fills in the whole DLTensor. Its data and
 * shape last until the next run, which may still take it as an input, or again as that output.
 *
 * On a GPU, each tensor may be in host or device memory, and an output that the Context owns is on the GPU
 * if its `device` says so. A run with a tensor in host memory waits for the device. Any other run may return
 * before the device has started on it.
 *
 * A run with shapes that the Context has seen before allocates nothing, unless it is the first to replace a
 * cache of that size. */
INGOT_API IngotStatus ingot_context_run(IngotContext* context, const DLTensor* inputs, size_t input_count,
                                        DLTensor* outputs, size_t output_count,
                                        const IngotRunOptions* options);

/* The same by name, in any order. Outputs may be left out, and so may optional inputs, overridable ones and
 * those of states and caches. */
INGOT_API IngotStatus ingot_context_run_named(IngotContext* context, const IngotNamedTensor* inputs,
                                              size_t input_count, IngotNamedTensor* outputs,
                                              size_t output_count, const IngotRunOptions* options);

/* Waits until the device has finished this Context's runs, and returns the first error that they found and
 * that no call has returned yet. On the CPU there is nothing to wait for. */
INGOT_API IngotStatus ingot_context_wait(IngotContext* context);

/* Describes the outputs that inputs of these types and shapes would give; their data is not looked at.
 * Each output gets null data, and a shape that lasts until the next call of this function. The free
 * dimensions of a data-dependent output are -1. Of a sequence it gives only the type code. */
INGOT_API IngotStatus ingot_context_infer_shapes(IngotContext* context, const DLTensor* inputs,
                                                 size_t input_count, DLTensor* outputs, size_t output_count);

/* ---- Caches ----
 *
 * `ingot compile --cache` binds an output to the input that it continues. See docs/reference/runtime.md.
 *
 * Where such an output is left to the Context, the Context keeps it, with room to grow; the DLTensor that
 * describes it may have strides. Where such an input is left out (by position, a DLTensor of zeros), the run
 * continues from what the Context keeps, in place. An input that is given replaces that, if the run
 * succeeds. The caller may also pass one tensor of its own as both, if their shapes are equal. */

/* The length of the first cache that the Context keeps: 0 before any run, or if the model has none. */
INGOT_API int64_t ingot_context_cache_length(const IngotContext* context);

/* Forgets all but the first `length` entries of each cache, and keeps the memory. 0 starts over. */
INGOT_API IngotStatus ingot_context_truncate_cache(IngotContext* context, int64_t length);

/* ---- States ----
 *
 * `ingot compile --state` has the Context keep an output, and feed it to an input of any entry that is left
 * out. Such an output must be left to the Context, and on a GPU stays there. An input that is given replaces
 * the state. A run or a function here that fails leaves every state as it was.
 *
 * A state has its input's name. A cache is a state too. One that is empty, as all are at first, stands for
 * zeros. See docs/reference/runtime.md. */

/* It lives as long as the Model. */
typedef struct IngotStateInfo {
  const char* name;
  DLDataType dtype;
  int32_t ndim;
  const int64_t* shape; /* -1 where a dimension is free */
  int32_t cache_axis;   /* along which a cache grows; otherwise -1 */
} IngotStateInfo;

/* Null past the last. */
INGOT_API const IngotStateInfo* ingot_model_state(const IngotModel* model, size_t index);

/* With null data, describes the state: the shape lasts until the next call, and an empty state has 0 for each
 * free size. Otherwise copies it to that tensor, which is dense and in host memory. */
INGOT_API IngotStatus ingot_context_get_state(IngotContext* context, const char* name, DLTensor* tensor);

/* Copies a dense tensor from host memory. One with no elements empties the state. */
INGOT_API IngotStatus ingot_context_set_state(IngotContext* context, const char* name,
                                              const DLTensor* tensor);

/* Empties the state, or all of them for a null name, and keeps the memory. */
INGOT_API IngotStatus ingot_context_reset_state(IngotContext* context, const char* name);

/* Clones all the states of another Context of the same Model, which no other thread may be using. */
INGOT_API IngotStatus ingot_context_copy_states(IngotContext* context, IngotContext* source);

/* For beam search: index i along `axis` becomes what index positions[i] was. Positions may repeat, and
 * `count` is the new size. A null name stands for every cache, and no other state. */
INGOT_API IngotStatus ingot_context_reorder_state(IngotContext* context, const char* name, int32_t axis,
                                                  const int64_t* positions, size_t count);

/* ---- Buffers ---- */

/* Memory on a Model's GPU, for programs that do not call CUDA or OpenCL. It keeps its Model alive. */
typedef struct IngotBuffer IngotBuffer;

INGOT_API IngotStatus ingot_buffer_create(const IngotModel* model, size_t bytes, IngotBuffer** buffer);
INGOT_API void ingot_buffer_release(IngotBuffer* buffer);

/* The `data` of a DLTensor on ingot_model_device(): a CUDA pointer or a cl_mem. */
INGOT_API void* ingot_buffer_data(const IngotBuffer* buffer);

/* Copy to and from the start of the buffer, and return when that is done. They do not wait for any run. */
INGOT_API IngotStatus ingot_buffer_write(IngotBuffer* buffer, const void* source, size_t bytes);
INGOT_API IngotStatus ingot_buffer_read(const IngotBuffer* buffer, void* destination, size_t bytes);

/* ---- Profiles ---- */

/* One kernel call of the graph, summed over the profiled runs. It lives as long as the Context. */
typedef struct IngotCallProfile {
  const char* kernel;
  const char* const* nodes; /* the ONNX nodes that the call computes */
  size_t node_count;
  uint64_t invocations;
  uint64_t nanoseconds;
  double flops;
  double bytes;
  uint64_t tasks;  /* the pieces that threads can take; 1 for an external function */
  uint64_t rounds; /* the tasks over the Context's threads, rounded up at each invocation */
} IngotCallProfile;

INGOT_API size_t ingot_model_call_count(const IngotModel* model);

/* Calls are numbered in the graph's order: first those of kernels, then those of external functions.
 * Null when there is no such call. */
INGOT_API const IngotCallProfile* ingot_context_profile(const IngotContext* context, size_t call);
INGOT_API void ingot_context_reset_profile(IngotContext* context);

#ifdef __cplusplus
}
#endif

#endif
