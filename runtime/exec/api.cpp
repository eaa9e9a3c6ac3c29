// The C ABI: checks pointers, and turns exceptions into statuses.
#include <ingot/ingot.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <utility>

#include "runtime/exec/context.hpp"
#include "runtime/exec/model.hpp"
#include "runtime/os/failure.hpp"
#include "runtime/os/worker_pool.hpp"

struct IngotModel {
  IngotModel(std::shared_ptr<const ingot::runtime::Model> pair, size_t index)
      : model(std::move(pair)),
        index(index),
        entry(*std::next(model->entries().begin(), static_cast<ptrdiff_t>(index))) {}

  std::shared_ptr<const ingot::runtime::Model> model;
  size_t index;
  const ingot::runtime::Entry& entry;
};

struct IngotWorkerPool {
  std::shared_ptr<ingot::runtime::WorkerPool> pool;
};

struct IngotContext {
  IngotContext(std::shared_ptr<ingot::runtime::Context> whole, size_t index)
      : model(whole->model(), index), context(std::move(whole)), entry(context->entry(index)) {}

  IngotModel model;
  std::shared_ptr<ingot::runtime::Context> context;
  ingot::runtime::EntryContext& entry;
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

ingot::runtime::States& states_of(IngotContext* context) {
  return required(context, "context")->context->states();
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
    *model = new IngotModel{std::make_shared<ingot::runtime::Model>(paths, chosen), 0};
  });
}

void ingot_model_release(IngotModel* model) { delete model; }

const char* ingot_model_entry_name(const IngotModel* model, size_t index) {
  if (model == nullptr || index >= model->model->plans().size()) return nullptr;
  return model->model->plans()[index].name.c_str();
}

IngotStatus ingot_model_entry(const IngotModel* model, const char* name, IngotModel** entry) {
  return guarded([&] {
    *required(entry, "entry") = nullptr;
    const size_t index = find_entry(required(model, "model")->model->plans(), required(name, "name"));
    *entry = new IngotModel(model->model, index);
  });
}

DLDevice ingot_model_device(const IngotModel* model) {
  return model == nullptr ? DLDevice{} : model->entry.device();
}

const char* ingot_model_device_name(const IngotModel* model) {
  if (model == nullptr) return "";
  return model->model->gpu() == nullptr ? "cpu" : model->model->gpu()->device().name().c_str();
}

size_t ingot_model_input_count(const IngotModel* model) {
  return model == nullptr ? 0 : model->entry.inputs().size();
}

size_t ingot_model_output_count(const IngotModel* model) {
  return model == nullptr ? 0 : model->entry.outputs().size();
}

size_t ingot_model_call_count(const IngotModel* model) {
  return model == nullptr ? 0 : model->entry.plan().calls.size() + model->entry.plan().externals.size();
}

const IngotTensorInfo* ingot_model_input(const IngotModel* model, size_t position) {
  return model == nullptr ? nullptr : model->entry.inputs().info(position);
}

const IngotTensorInfo* ingot_model_output(const IngotModel* model, size_t position) {
  return model == nullptr ? nullptr : model->entry.outputs().info(position);
}

IngotStatus ingot_model_find_input(const IngotModel* model, const char* name, size_t* position) {
  return guarded(
      [&] { *required(position, "position") = required(model, "model")->entry.inputs().find_listed(name); });
}

IngotStatus ingot_model_find_output(const IngotModel* model, const char* name, size_t* position) {
  return guarded(
      [&] { *required(position, "position") = required(model, "model")->entry.outputs().find(name); });
}

size_t ingot_model_overridable_count(const IngotModel* model) {
  return model == nullptr ? 0 : model->entry.plan().interface.overridable.size();
}

const IngotTensorInfo* ingot_model_overridable(const IngotModel* model, size_t index) {
  return model == nullptr ? nullptr : model->entry.inputs().overridable(index);
}

const char* ingot_model_unused_input(const IngotModel* model, size_t index) {
  if (model == nullptr) return nullptr;
  const std::vector<std::string>& names = model->entry.plan().interface.unused_inputs;
  return index < names.size() ? names[index].c_str() : nullptr;
}

size_t ingot_model_constant_count(const IngotModel* model) {
  return model == nullptr ? 0 : model->entry.plan().interface.constants.size();
}

const IngotTensorInfo* ingot_model_constant(const IngotModel* model, size_t index) {
  return model == nullptr ? nullptr : model->entry.inputs().constant(index);
}

const IngotMetadata* ingot_model_metadata(const IngotModel* model) {
  return model == nullptr ? nullptr : &model->entry.metadata();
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
    auto pool = chosen.worker_pool != nullptr ? chosen.worker_pool->pool : nullptr;
    *context = new IngotContext(
        std::make_shared<ingot::runtime::Context>(model->model, std::move(pool), chosen), model->index);
  });
}

void ingot_context_release(IngotContext* context) { delete context; }

IngotStatus ingot_context_entry(IngotContext* context, const char* name, IngotContext** entry) {
  return guarded([&] {
    *required(entry, "entry") = nullptr;
    const auto& whole = required(context, "context")->context;
    *entry = new IngotContext(whole, find_entry(whole->model()->plans(), required(name, "name")));
  });
}

const IngotModel* ingot_context_model(const IngotContext* context) {
  return context == nullptr ? nullptr : &context->model;
}

int32_t ingot_context_thread_count(const IngotContext* context) {
  return context == nullptr ? 0 : static_cast<int32_t>(context->context->thread_count());
}

size_t ingot_context_memory_bytes(const IngotContext* context) {
  return context == nullptr ? 0 : context->context->memory_bytes();
}

IngotStatus ingot_context_release_arena(IngotContext* context) {
  return guarded([&] { required(context, "context")->context->release_arena(); });
}

IngotStatus ingot_context_prefault(IngotContext* context) {
  return guarded([&] { required(context, "context")->context->prefault(); });
}

void ingot_cancel(IngotCancellation* cancellation) {
  if (cancellation != nullptr) __atomic_store_n(&cancellation->requested, 1, __ATOMIC_RELAXED);
}

void ingot_context_seed(IngotContext* context, uint64_t seed) {
  // Only a GPU's driver can fail here, and the next run then reports that.
  if (context != nullptr) guarded([&] { context->context->seed(seed); });
}

IngotStatus ingot_context_run(IngotContext* context, const DLTensor* inputs, size_t input_count,
                              DLTensor* outputs, size_t output_count, const IngotRunOptions* options) {
  return guarded([&] {
    auto& self = required(context, "context")->entry;
    self.run(array(inputs, input_count, "inputs"), array(outputs, output_count, "outputs"),
             read_options(options));
  });
}

IngotStatus ingot_context_run_named(IngotContext* context, const IngotNamedTensor* inputs, size_t input_count,
                                    IngotNamedTensor* outputs, size_t output_count,
                                    const IngotRunOptions* options) {
  return guarded([&] {
    auto& self = required(context, "context")->entry;
    self.run_named(array(inputs, input_count, "inputs"), array(outputs, output_count, "outputs"),
                   read_options(options));
  });
}

IngotStatus ingot_context_wait(IngotContext* context) {
  return guarded([&] { required(context, "context")->context->wait(); });
}

IngotStatus ingot_context_infer_shapes(IngotContext* context, const DLTensor* inputs, size_t input_count,
                                       DLTensor* outputs, size_t output_count) {
  return guarded([&] {
    auto& self = required(context, "context")->entry;
    self.infer_shapes(array(inputs, input_count, "inputs"), array(outputs, output_count, "outputs"));
  });
}

int64_t ingot_context_cache_length(const IngotContext* context) {
  return context == nullptr ? 0 : context->context->states().cache_length();
}

IngotStatus ingot_context_truncate_cache(IngotContext* context, int64_t length) {
  return guarded([&] { states_of(context).truncate_caches(length); });
}

const IngotStateInfo* ingot_model_state(const IngotModel* model, size_t index) {
  if (model == nullptr || index >= model->model->state_infos().size()) return nullptr;
  return &model->model->state_infos()[index];
}

IngotStatus ingot_context_get_state(IngotContext* context, const char* name, DLTensor* tensor) {
  return guarded([&] { states_of(context).get(name, *required(tensor, "tensor")); });
}

IngotStatus ingot_context_set_state(IngotContext* context, const char* name, const DLTensor* tensor) {
  return guarded([&] { states_of(context).set(name, *required(tensor, "tensor")); });
}

IngotStatus ingot_context_reset_state(IngotContext* context, const char* name) {
  return guarded([&] { states_of(context).reset(name); });
}

IngotStatus ingot_context_copy_states(IngotContext* context, IngotContext* source) {
  return guarded([&] {
    required(source, "source")->context->wait();
    states_of(context).copy_from(states_of(source));
  });
}

IngotStatus ingot_context_reorder_state(IngotContext* context, const char* name, int32_t axis,
                                        const int64_t* positions, size_t count) {
  return guarded([&] { states_of(context).reorder(name, axis, array(positions, count, "positions")); });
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
  return context == nullptr ? nullptr : context->entry.profile().call(call);
}

void ingot_context_reset_profile(IngotContext* context) {
  if (context != nullptr) context->entry.profile().reset();
}
