/* External functions: C code that a compiled model calls. See docs/reference/external-functions.md.
 * An implementation needs this header and DLPack's, and links against nothing of Ingot's.
 *
 * Ownership.  A call, and all that it points to, is lent until the function returns. The exceptions are the
 *             node's name, the attributes, and the data of a function that runs once: those last until its
 *             destroy hook has returned.
 * Threading.  A function runs on the thread that called the runtime. Contexts may run at the same time, so
 *             state and handles that belong to a Model must be safe to share; those of a Context need no
 *             lock. A Model's destroy hooks run on whichever thread releases it or its last Context.
 * Errors.     A function returns 0, or else any other status, and may leave a message. It must not throw,
 *             and must not use the Context that called it.
 * Versions.   Later versions only add fields at the end of IngotCall, and kinds of attribute. */
#ifndef INGOT_EXTERNAL_H
#define INGOT_EXTERNAL_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define INGOT_EXTERNAL_VERSION 1

/* The type code of a handle: a scalar of 64 bits in host memory, whose data points to one void*. */
#define INGOT_DL_HANDLE 3

typedef enum IngotAttributeKind {
  INGOT_ATTRIBUTE_INT = 0,
  INGOT_ATTRIBUTE_FLOAT = 1,
  INGOT_ATTRIBUTE_STRING = 2,
  INGOT_ATTRIBUTE_INTS = 3,
  INGOT_ATTRIBUTE_FLOATS = 4
} IngotAttributeKind;

/* Only the pointer that suits the kind is set. */
typedef struct IngotAttribute {
  const char* name;
  IngotAttributeKind kind;
  size_t count; /* of numbers, or of bytes before the zero that ends the text */
  const int64_t* ints;
  const float* floats;
  const char* text;
} IngotAttribute;

/* Tensors and attributes come in the order of their declarations. Tensors are dense and row-major, and no
 * output overlaps another tensor. Only an OpenCL tensor, whose data is a cl_mem, has a byte_offset. */
typedef struct IngotCall {
  size_t struct_size; /* the runtime's sizeof(IngotCall): a field past it is not there */
  const char* node;   /* its name in the ONNX model */

  const DLTensor* inputs; /* hooks get no tensors, except the destroy hook of a function that runs once */
  size_t input_count;
  const DLTensor* outputs; /* allocated already; the function writes every element */
  size_t output_count;
  const IngotAttribute* attributes;
  size_t attribute_count;

  void* state;     /* this node's: null, until its create hook or its function that runs once sets it */
  void* user_data; /* as the function was registered; null if it was linked in */

  DLDevice device;      /* of all tensors but the handles */
  void* device_context; /* on a GPU: the cl_context, or the CUcontext, which is also current */
  void* stream;         /* on a GPU: the run's CUstream or cl_command_queue; hooks get none */

  char* message; /* room to say why the function failed */
  size_t message_capacity;
} IngotCall;

/* The type of every function and hook. */
typedef int32_t IngotFunction(IngotCall* call);

/* For IngotModelOptions. */
typedef struct IngotNamedFunction {
  const char* name;
  IngotFunction* function;
  void* user_data;
} IngotNamedFunction;

#ifdef __cplusplus
}
#endif

#endif
