/* The functions of probes.ingot, and the sample's table with a log of its life in the file "events". */
#include <dlfcn.h>

#define acme_table_build sample_build
#define acme_table_free sample_free
#include "samples/custom/hash_table.c"
#undef acme_table_build
#undef acme_table_free

/* Zeroed data and a section of their own, which must go before the library's weights. */
__attribute__((section("probes"))) const char* log_name = "events";
int events_logged;

static void note(const IngotCall* call, const char* event) {
  FILE* log = fopen(log_name, "a");
  fprintf(log, "%d %s %s\n", events_logged++, event, call->node);
  fclose(log);
}

int32_t acme_table_build(IngotCall* call) {
  note(call, "build");
  return sample_build(call);
}

int32_t acme_table_free(IngotCall* call) {
  note(call, "free");
  return sample_free(call);
}

int32_t probe_twice(IngotCall* call) {
  const float* x = call->inputs[0].data;
  float* y = call->outputs[0].data;
  for (size_t i = 0; i < element_count(call->inputs); ++i) y[i] = 2 * x[i];
  return 0;
}

int32_t probe_count_create(IngotCall* call) {
  call->state = calloc(1, sizeof(float));
  return 0;
}

int32_t probe_count_destroy(IngotCall* call) {
  free(call->state);
  return 0;
}

int32_t probe_count(IngotCall* call) {
  const float* x = call->inputs[0].data;
  float* y = call->outputs[0].data;
  float* calls = call->state;
  for (size_t i = 0; i < element_count(call->inputs); ++i) y[i] = x[i] + *calls;
  ++*calls;
  return 0;
}

/* Each attribute's kind, and then its numbers or bytes. */
int32_t probe_describe(IngotCall* call) {
  double* next = call->outputs[0].data;
  for (size_t i = 0; i < call->attribute_count; ++i) {
    const IngotAttribute* a = &call->attributes[i];
    *next++ = a->kind;
    for (size_t j = 0; j < a->count; ++j) {
      *next++ = a->ints ? (double)a->ints[j] : a->floats ? (double)a->floats[j] : (unsigned char)a->text[j];
    }
  }
  return 0;
}

static int copy_on_device(const IngotCall* call, size_t to, size_t from, size_t bytes) {
  const DLTensor* x = &call->inputs[1];
  const DLTensor* y = &call->outputs[0];
  if (call->device.device_type == kDLCUDA) {
    int (*copy)(char*, char*, size_t, void*) =
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemcpyDtoDAsync_v2");
    return copy((char*)y->data + to, (char*)x->data + from, bytes, call->stream);
  }
  int (*copy)(void*, void*, void*, size_t, size_t, size_t, unsigned, void*, void*) =
      dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clEnqueueCopyBuffer");
  return copy(call->stream, x->data, y->data, x->byte_offset + from, y->byte_offset + to, bytes, 0, NULL,
              NULL);
}

int32_t probe_swap(IngotCall* call) {
  const DLTensor* handle = &call->inputs[0];
  if (handle->device.device_type != kDLCPU || handle->dtype.code != INGOT_DL_HANDLE ||
      (*(Table**)handle->data)->capacity == 0 || call->device_context == NULL) {
    return 1;
  }
  const size_t half = element_count(call->outputs) * sizeof(float) / 2;
  return copy_on_device(call, 0, half, half) | copy_on_device(call, half, 0, half);
}
