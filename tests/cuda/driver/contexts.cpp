// Devices and contexts.
#include <cstdio>

#include "tests/cuda/driver/driver.hpp"

namespace driver {
namespace {

thread_local std::vector<Context*> stack;
std::map<int, Context*> primary_contexts;

int capability_of(int device) {
  if (static_cast<size_t>(device) >= machine().capabilities.size()) refuse(Result::invalid_device);
  return machine().capabilities[device];
}

int attribute_of(int device, int attribute) {
  const int capability = capability_of(device);
  switch (attribute) {
    case 5: return INT32_MAX;         // MAX_GRID_DIM_X
    case 75: return capability / 10;  // COMPUTE_CAPABILITY_MAJOR
    case 76: return capability % 10;  // COMPUTE_CAPABILITY_MINOR
    default: misuse("attribute " + std::to_string(attribute) + " is not emulated");
  }
}

Context* new_context(int device) {
  capability_of(device);
  note("allocations");
  auto* context = new Context;
  context->device = device;
  context->legacy_stream.context = context->per_thread_stream.context = context;
  adopt(context);
  return context;
}

void destroy(Context& context) {
  require(live_objects(&context) == 0, "objects of this context have leaked");
  context.is_live = false;
}

}  // namespace

Context& current_context() {
  require(!stack.empty(), "no context is current");
  return live(stack.back());
}

ENTRY Result cuDeviceGetCount(int* count) {
  return serve(__func__, [&] { *count = static_cast<int>(machine().capabilities.size()); });
}

ENTRY Result cuDeviceGet(int* device, int ordinal) {
  return serve(__func__, [&] {
    capability_of(ordinal);
    *device = ordinal;
  });
}

ENTRY Result cuDeviceGetName(char* name, int length, int device) {
  return serve(__func__, [&] { std::snprintf(name, length, "Emulated sm_%d", capability_of(device)); });
}

ENTRY Result cuDeviceGetAttribute(int* value, int attribute, int device) {
  return serve(__func__, [&] { *value = attribute_of(device, attribute); });
}

ENTRY Result cuDevicePrimaryCtxRetain(Context** context, int device) {
  return serve(__func__, [&] {
    Context*& primary = primary_contexts[device];
    if (!is_live(primary)) primary = new_context(device);
    ++primary->references;
    *context = primary;
  });
}

ENTRY Result cuDevicePrimaryCtxRelease_v2(int device) {
  return serve(__func__, [&] {
    Context& primary = live(primary_contexts[device]);
    if (--primary.references == 0) destroy(primary);
  });
}

ENTRY Result cuCtxCreate_v2(Context** context, unsigned, int device) {
  return serve(__func__, [&] { *context = stack.emplace_back(new_context(device)); });
}

ENTRY Result cuCtxDestroy_v2(Context* context) {
  return serve(__func__, [&] {
    require(live(context).references == 0, "a primary context must be released instead");
    destroy(*context);
    if (!stack.empty() && stack.back() == context) stack.pop_back();
  });
}

ENTRY Result cuCtxPushCurrent_v2(Context* context) {
  return serve(__func__, [&] { stack.push_back(&live(context)); });
}

ENTRY Result cuCtxPopCurrent_v2(Context** context) {
  return serve(__func__, [&] {
    require(!stack.empty(), "no context is current");
    if (context != nullptr) *context = stack.back();
    stack.pop_back();
  });
}

ENTRY Result cuCtxGetCurrent(Context** context) {
  return serve(__func__, [&] { *context = stack.empty() ? nullptr : stack.back(); });
}

ENTRY Result cuCtxGetDevice(int* device) {
  return serve(__func__, [&] { *device = current_context().device; });
}

ENTRY Result cuCtxSynchronize() {
  return serve(__func__, [&] {
    Context& context = current_context();
    for (Stream* stream : context.streams) wait_for(*stream);
    wait_for(context.legacy_stream);
  });
}

}  // namespace driver
