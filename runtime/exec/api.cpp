// The C ABI: checks pointers, and turns exceptions into statuses.
#include <ingot/ingot.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string>

#include "runtime/exec/context.hpp"
#include "runtime/exec/model.hpp"
#include "runtime/os/failure.hpp"
#include "runtime/os/worker_pool.hpp"

struct IngotModel {
  std::shared_ptr<const ingot::runtime::Model> model;
};

struct IngotWorkerPool {
  std::shared_ptr<ingot::runtime::WorkerPool> pool;
};

struct IngotContext {
  ingot::runtime::Context context;
};

struct IngotBuffer {
  std::shared_ptr<const ingot::runtime::Model> model;  // which owns the device
  ingot::runtime::DeviceMemory memory;
  size_t bytes;
};

namespace {

using ingot::runtime::fail;

thread_local std::string last_error;

IngotStatus report(IngotStatus status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

IngotStatus guarded(const auto& action) noexcept {
  try {
    action();
    return INGOT_OK;
  } catch (const ingot::runtime::Failure& failure) {
    return report(failure.status(), failure.what());
  } catch (const std::bad_alloc&) {
    return report(INGOT_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return report(INGOT_INTERNAL_ERROR, error.what());
  }
}

template <typename T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(INGOT_INVALID_ARGUMENT, "the argument \"", name, "\" is null");
  return pointer;
}

template <typename T>
std::span<T> array(T* items, size_t count, const char* name) {
  return {count == 0 ? items : required(items, name), count};
}

const ingot::runtime::Device& device_for_copy(const IngotBuffer* buffer, size_t bytes) {
  if (bytes > required(buffer, "buffer")->bytes) {
    fail(INGOT_INVALID_ARGUMENT, "cannot copy ", bytes, " bytes: the buffer has ", buffer->bytes);
  }
  return buffer->model->gpu()->device();
}

/// An older caller's struct is shorter, and gets defaults for the rest. A newer caller's is longer, which is
/// fine as long as it asks for nothing that this runtime does not know.
template <typename Options>
Options read_options(const Options* given) {
  Options options{};
  if (given == nullptr) return options;
  const size_t size = given->struct_size;
  if (size == sizeof(Options)) return *given;
  if (size < sizeof(size)) {
    fail(INGOT_INVALID_ARGUMENT, "set the options' struct_size to the size of the struct");
  }
  const auto* bytes = reinterpret_cast<const char*>(given);
  const size_t known = std::min(size, sizeof(Options));
  if (std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; })) {
    fail(INGOT_INVALID_ARGUMENT, "an option is set that this runtime is too old to know");
  }
  std::memcpy(&options, given, known);
  return options;
}

}  // namespace

uint32_t ingot_abi_version() { return INGOT_ABI_VERSION; }

const char* ingot_last_error() { return last_error.c_str(); }

IngotStatus ingot_model_load(const char* path, const IngotModelOptions* options, IngotModel** model) {
  return guarded([&] {
    *required(model, "model") = nullptr;
    required(path, "path");
    const IngotModelOptions chosen = read_options(options);
    const auto paths = chosen.library_path != nullptr ? ingot::runtime::PairPaths{path, chosen.library_path}
                                                      : ingot::runtime::pair_paths(path);
    *model = new IngotModel{std::make_shared<ingot::runtime::Model>(paths, chosen)};
  });
}

void ingot_model_release(IngotModel* model) { delete model; }

DLDevice ingot_model_device(const IngotModel* model) {
  return model == nullptr ? DLDevice{} : model->model->device();
}

const char* ingot_model_device_name(const IngotModel* model) {
  if (model == nullptr) return "";
  return model->model->gpu() == nullptr ? "cpu" : model->model->gpu()->device().name().c_str();
}

size_t ingot_model_input_count(const IngotModel* model) {
  return model == nullptr ? 0 : model->model->inputs().size();
}

size_t ingot_model_output_count(const IngotModel* model) {
  return model == nullptr ? 0 : model->model->outputs().size();
}

size_t ingot_model_call_count(const IngotModel* model) {
  return model == nullptr ? 0 : model->model->plan().calls.size() + model->model->plan().externals.size();
}

const IngotTensorInfo* ingot_model_input(const IngotModel* model, size_t position) {
  return model == nullptr ? nullptr : model->model->inputs().info(position);
}

const IngotTensorInfo* ingot_model_output(const IngotModel* model, size_t position) {
  return model == nullptr ? nullptr : model->model->outputs().info(position);
}

IngotStatus ingot_model_find_input(const IngotModel* model, const char* name, size_t* position) {
  return guarded(
      [&] { *required(position, "position") = required(model, "model")->model->inputs().find_listed(name); });
}

IngotStatus ingot_model_find_output(const IngotModel* model, const char* name, size_t* position) {
  return guarded(
      [&] { *required(position, "position") = required(model, "model")->model->outputs().find(name); });
}

size_t ingot_model_overridable_count(const IngotModel* model) {
  return model == nullptr ? 0 : model->model->plan().interface.overridable.size();
}

const IngotTensorInfo* ingot_model_overridable(const IngotModel* model, size_t index) {
  return model == nullptr ? nullptr : model->model->inputs().overridable(index);
}

const char* ingot_model_unused_input(const IngotModel* model, size_t index) {
  if (model == nullptr) return nullptr;
  const std::vector<std::string>& names = model->model->plan().interface.unused_inputs;
  return index < names.size() ? names[index].c_str() : nullptr;
}

size_t ingot_model_constant_count(const IngotModel* model) {
  return model == nullptr ? 0 : model->model->plan().interface.constants.size();
}

const IngotTensorInfo* ingot_model_constant(const IngotModel* model, size_t index) {
  return model == nullptr ? nullptr : model->model->inputs().constant(index);
}

const IngotMetadata* ingot_model_metadata(const IngotModel* model) {
  return model == nullptr ? nullptr : &model->model->metadata();
}

IngotStatus ingot_worker_pool_create(int32_t threads, IngotWorkerPool** pool) {
  return guarded([&] {
    *required(pool, "pool") = nullptr;
    *pool = new IngotWorkerPool{
        std::make_shared<ingot::runtime::WorkerPool>(ingot::runtime::choose_thread_count(threads))};
  });
}

void ingot_worker_pool_release(IngotWorkerPool* pool) { delete pool; }

int32_t ingot_worker_pool_thread_count(const IngotWorkerPool* pool) {
  return pool == nullptr ? 0 : static_cast<int32_t>(pool->pool->thread_count());
}

IngotStatus ingot_context_create(const IngotModel* model, const IngotContextOptions* options,
                                 IngotContext** context) {
  return guarded([&] {
    *required(context, "context") = nullptr;
    required(model, "model");
    const IngotContextOptions chosen = read_options(options);
    *context = new IngotContext{
        {model->model, chosen.worker_pool != nullptr ? chosen.worker_pool->pool : nullptr, chosen}};
  });
}

void ingot_context_release(IngotContext* context) { delete context; }

int32_t ingot_context_thread_count(const IngotContext* context) {
  return context == nullptr ? 0 : static_cast<int32_t>(context->context.thread_count());
}

size_t ingot_context_memory_bytes(const IngotContext* context) {
  return context == nullptr ? 0 : context->context.memory_bytes();
}

IngotStatus ingot_context_release_arena(IngotContext* context) {
  return guarded([&] { required(context, "context")->context.release_arena(); });
}

void ingot_cancel(IngotCancellation* cancellation) {
  if (cancellation != nullptr) __atomic_store_n(&cancellation->requested, 1, __ATOMIC_RELAXED);
}

void ingot_context_seed(IngotContext* context, uint64_t seed) {
  // Only a GPU's driver can fail here, and the next run then reports that.
  if (context != nullptr) guarded([&] { context->context.seed(seed); });
}

IngotStatus ingot_context_run(IngotContext* context, const DLTensor* inputs, size_t input_count,
                              DLTensor* outputs, size_t output_count, const IngotRunOptions* options) {
  return guarded([&] {
    auto& self = required(context, "context")->context;
    self.run(array(inputs, input_count, "inputs"), array(outputs, output_count, "outputs"),
             read_options(options));
  });
}

IngotStatus ingot_context_run_named(IngotContext* context, const IngotNamedTensor* inputs, size_t input_count,
                                    IngotNamedTensor* outputs, size_t output_count,
                                    const IngotRunOptions* options) {
  return guarded([&] {
    auto& self = required(context, "context")->context;
    self.run_named(array(inputs, input_count, "inputs"), array(outputs, output_count, "outputs"),
                   read_options(options));
  });
}

IngotStatus ingot_context_wait(IngotContext* context) {
  return guarded([&] { required(context, "context")->context.wait(); });
}

IngotStatus ingot_context_infer_shapes(IngotContext* context, const DLTensor* inputs, size_t input_count,
                                       DLTensor* outputs, size_t output_count) {
  return guarded([&] {
    auto& self = required(context, "context")->context;
    self.infer_shapes(array(inputs, input_count, "inputs"), array(outputs, output_count, "outputs"));
  });
}

int64_t ingot_context_cache_length(const IngotContext* context) {
  return context == nullptr ? 0 : context->context.cache_length();
}

IngotStatus ingot_context_truncate_cache(IngotContext* context, int64_t length) {
  return guarded([&] { required(context, "context")->context.truncate_cache(length); });
}

IngotStatus ingot_buffer_create(const IngotModel* model, size_t bytes, IngotBuffer** buffer) {
  return guarded([&] {
    *required(buffer, "buffer") = nullptr;
    const auto* gpu = required(model, "model")->model->gpu();
    if (gpu == nullptr) fail(INGOT_INVALID_ARGUMENT, "a model that runs on the CPU has no device memory");
    *buffer = new IngotBuffer{model->model, {gpu->device(), bytes}, bytes};
  });
}

void ingot_buffer_release(IngotBuffer* buffer) { delete buffer; }

void* ingot_buffer_data(const IngotBuffer* buffer) {
  return buffer == nullptr ? nullptr : buffer->memory.address().data();
}

IngotStatus ingot_buffer_write(IngotBuffer* buffer, const void* source, size_t bytes) {
  return guarded([&] {
    const auto& device = device_for_copy(buffer, bytes);
    const auto from = array(static_cast<const std::byte*>(source), bytes, "source");
    if (bytes != 0) device.write(buffer->memory.address(), from);
  });
}

IngotStatus ingot_buffer_read(const IngotBuffer* buffer, void* destination, size_t bytes) {
  return guarded([&] {
    const auto& device = device_for_copy(buffer, bytes);
    const auto to = array(static_cast<std::byte*>(destination), bytes, "destination");
    if (bytes != 0) device.read(to, buffer->memory.address());
  });
}

const IngotCallProfile* ingot_context_profile(const IngotContext* context, size_t call) {
  return context == nullptr ? nullptr : context->context.profile().call(call);
}

void ingot_context_reset_profile(IngotContext* context) {
  if (context != nullptr) context->context.profile().reset();
}
